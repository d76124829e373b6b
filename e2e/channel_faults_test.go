package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weft/internal/front/chat/chattest"
	"example.com/weft/internal/llm/llmtest"
)

// Each channel gets 1,000 messages from ten people. A kill may cut a model's
// answer short, and that is asked for again; one that was stored never is.
func TestChannelLosesAndRepeatsNothingUnderFaults(t *testing.T) {
	eachChannel(t, func(t *testing.T, fake *chattest.Fake) {
		const messages, people, kills = 1000, 10, 8
		var answers atomic.Int64
		r := openRoom(t, fake, func(req llmtest.Request) llmtest.Response {
			response := obedient(req)
			response.Text += fmt.Sprint(" answer", answers.Add(1))
			return response
		}, "config set channels."+fake.Name+".allowFrom *", "config set channels."+fake.Name+".streaming false", "config set memory.recallChars 0", "config set budget.dayUsd 0")
		dice, faults := rand.New(rand.NewPCG(1, 2)), 0
		r.Fail(func(op string) chattest.Fault {
			fault := map[int]chattest.Fault{0: chattest.Flood, 1: chattest.BadGateway, 2: chattest.BadGateway, 3: chattest.Dropped, 4: chattest.Unanswered}[dice.IntN(300)]
			if fault == chattest.None || fault == chattest.Unanswered && op != "send" {
				return chattest.None
			}
			faults++
			return fault
		})
		moments := rand.New(rand.NewPCG(3, 4))
		for i := range messages {
			r.Say(chatSaid{From: fmt.Sprint(40 + i%people), Text: fmt.Sprintf("say m%04d", i)})
			if i%(messages/kills) == 60 || i%(messages/kills) == 120 {
				behind := moments.IntN(50) + 1
				eventually(t, "progress", func() bool { return len(r.Sent()) > i-behind })
				if i%(messages/kills) == 60 {
					r.Drop()
				} else {
					r.restart()
				}
			}
		}
		eventually(t, "empty queues", func() bool {
			time.Sleep(100 * time.Millisecond)
			return r.sql("SELECT (SELECT count(*) FROM inbox WHERE done) || ' ' || (SELECT count(*) FROM outbox WHERE done)")[0] == "1000 1000"
		})
		r.Fail(nil)
		answerTo, latest, duplicates := map[string]string{}, map[string]string{}, 0
		for _, m := range r.Sent() {
			message, answer, _ := strings.Cut(m.Text, " ")
			if earlier, repeated := answerTo[message]; repeated && earlier != answer || message < latest[m.Chat] {
				t.Errorf("%q follows %q, and was answered before with %q", m.Text, latest[m.Chat], earlier)
			} else if repeated {
				duplicates++
			}
			answerTo[message], latest[m.Chat] = answer, message
		}
		stored := r.sql("SELECT count(*) FROM events WHERE kind = 'reply'")[0]
		if len(answerTo) != messages || stored != "1000" || answers.Load() > messages+kills*people || duplicates > 0 && (r.Name == "discord" || r.Name == "whatsapp") {
			t.Errorf("%d messages were answered, with %s stored replies and %d duplicates", len(answerTo), stored, duplicates)
		}
		t.Logf("%d failed requests, %d kills, %d drops: %d duplicates, %d model calls", faults, kills, kills, duplicates, answers.Load())
	})
}

func failing(op string, fault chattest.Fault) func(string) chattest.Fault {
	return func(asked string) chattest.Fault {
		if asked == op {
			return fault
		}
		return chattest.None
	}
}

func TestTelegramTellsOfASecondPollerAndRecovers(t *testing.T) {
	t.Parallel()
	r := openRoom(t, chattest.Telegram(t), obedient)
	r.Fail(failing("poll", chattest.Conflict))
	r.Drop()
	r.tell("say back")
	polls := r.Count("poll")
	eventually(t, "more tries", func() bool { return r.Count("poll") > polls+3 })
	contains(t, r.ok("status"), "unhealthy", "another program", "409")
	r.Fail(nil)
	r.hear("back")
	r.healthy(true, "connected as @weft_bot")
}

func TestTelegramTakesAnAlbumAsOneMessageInItsTopic(t *testing.T) {
	t.Parallel()
	r := openRoom(t, chattest.Telegram(t), obedient)
	for i, caption := range []string{"say album", "", ""} {
		r.Say(chatSaid{From: theOwner, Group: theGroup, Thread: "7", Album: "a", Mention: i == 0, Text: caption, FileName: "a.png", File: picture()})
	}
	if r.wantReplies("album"); r.hear("album").Thread != "7" || len(r.asked("say album").Last().Images) != 3 {
		t.Errorf("%+v", r.Sent())
	}
}

func TestChannelWithAWrongTokenSaysSoAndTakesANewOne(t *testing.T) {
	eachChannel(t, func(t *testing.T, fake *chattest.Fake) {
		r := openRoom(t, fake, obedient)
		name, token, _ := strings.Cut(fake.Env[0], "=")
		r.env = slices.DeleteFunc(r.env, func(entry string) bool { return entry == fake.Env[0] })
		r.restart()
		r.healthy(false, "no token")
		for _, value := range []string{"2:a-wrong-token", token} {
			r.pipe(value, "secret", "set", name)
			r.ok("refresh")
			r.healthy(value == token, "("+name+"|connected)")
		}
		r.settle()
		r.set("enabled", "false")
		lacks(t, r.ok("status"), r.Name)
	}, "telegram", "slack", "discord")
}

func TestDiscordStartsAfreshWhenResumingFailsAndHarmsNoOther(t *testing.T) {
	t.Parallel()
	r := openRoom(t, chattest.Discord(t), obedient)
	other := &room{Fake: chattest.Telegram(t)}
	r.write("config.json", `{"channels": {`+r.connect(r.Fake)+`,`+r.connect(other.Fake)+`}}`)
	r.settle()
	r.restart()
	r.healthy(true, "connected")
	if other.server = r.server; r.Count("identify") != 1 {
		t.Error("the session did not outlast the restart")
	}
	tries := 0
	r.Fail(func(op string) chattest.Fault {
		if op != "resume" {
			return chattest.None
		}
		tries++
		return map[bool]chattest.Fault{true: chattest.Conflict, false: chattest.Rejected}[tries == 2]
	})
	r.Deafen()
	r.tell("say missed")
	r.healthy(false, "")
	other.settle()
	if r.wantReplies("missed"); r.Count("identify") != 2 || r.Count("resume") != 4 {
		t.Errorf("%d identifies and %d resumes", r.Count("identify"), r.Count("resume"))
	}
	r.Fail(failing("poll", chattest.Rejected))
	r.Forget()
	r.Drop()
	r.healthy(false, "Message Content Intent")
	other.healthy(true, "connected")
}

func TestDiscordDoesNotReadBackWhatItPassedOver(t *testing.T) {
	t.Parallel()
	r := openRoom(t, chattest.Discord(t), obedient)
	r.Say(chatSaid{From: theGuest, Group: theGroup, Mention: true, Text: "say named"})
	r.Say(chatSaid{From: theGuest, Group: theGroup, Text: "say old"})
	r.hear("named")
	r.Later(time.Hour)
	r.settle()
	r.set("groupPolicy", "open")
	r.kill()
	r.Say(chatSaid{From: theGuest, Group: theGroup, Text: "say missed"})
	r.Forget()
	r.restart()
	r.hear("missed")
	r.wantReplies("named", "missed")
}

func TestSlackKeepsOneLiveSocket(t *testing.T) {
	t.Parallel()
	r := openRoom(t, chattest.Slack(t), obedient)
	var want []string
	for i := range 6 {
		if want = append(want, fmt.Sprint("event", i)); i < 5 {
			r.Dismiss()
		} else {
			r.Deafen()
		}
		r.tell("say " + want[i])
		r.hear(want[i])
	}
	if r.wantReplies(want...); r.Sockets() != 1 || r.Count("poll") != 7 {
		t.Errorf("%d sockets are open of %d", r.Sockets(), r.Count("poll"))
	}
	thread := r.Say(chatSaid{From: theGuest, Group: theGroup, Mention: true, Text: "say first"})
	r.hear("first")
	r.Say(chatSaid{From: theGuest, Group: theGroup, Thread: thread, Text: "say second"})
	if r.hear("second").Thread != thread || r.Count("reactions.add eyes") == 0 || r.Count("reactions.add white_check_mark") == 0 {
		t.Errorf("%+v", r.Sent())
	}
}

func TestChannelAsksForWhatItMissedAndTakesMenuCommands(t *testing.T) {
	eachChannel(t, func(t *testing.T, fake *chattest.Fake) {
		r := openRoom(t, fake, obedient)
		r.settle()
		r.kill()
		r.tell("say one")
		r.tell("say two")
		r.Forget()
		r.restart()
		r.wantReplies("one", "two")
		r.Invoke(theOwner, "status")
		r.hear(r.Name + ":owner:42")
	}, "slack", "discord")
}

func TestChannelFetchesFilesOnlyFromItsService(t *testing.T) {
	eachChannel(t, func(t *testing.T, fake *chattest.Fake) {
		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a file was fetched from elsewhere") }))
		defer elsewhere.Close()
		r := openRoom(t, fake, obedient)
		r.Say(chatSaid{From: theOwner, FileName: "a.txt", Link: elsewhere.URL + "/a.txt"})
		r.hear("not one of the service's own hosts")
		r.Say(chatSaid{From: theOwner, FileName: "b.txt", File: make([]byte, 21<<20), Size: 10})
		r.hear("b.txt: it is over 20 MiB")
	}, "slack", "discord")
}

func TestWhatsAppLeavesContactsAloneAndNeverAnswersItself(t *testing.T) {
	t.Parallel()
	r := openRoom(t, chattest.WhatsApp(t), obedient)
	for i := range 20 {
		r.Say(chatSaid{From: fmt.Sprint(600 + i), Text: "say stranger"})
		r.Say(chatSaid{From: theGuest, Text: "say backlog", History: true})
		r.Say(chatSaid{From: theOwner, To: theGuest, Text: "say private"})
	}
	r.tell("say say again")
	echo := r.hear("say again")
	r.settle()
	r.restart()
	r.Repeat(echo.ID, chatSaid{From: theOwner, Text: echo.Text})
	r.wantReplies("say again")
	r.tell(fmt.Sprintf(messageGuest, r.Name))
	r.hear("from your WhatsApp number")
	if slices.ContainsFunc(r.Sent(), func(m chattest.Sent) bool { return m.Chat != theOwner }) || r.Count("typing") > 4 {
		t.Errorf("%d signs of typing, and %+v", r.Count("typing"), r.Sent())
	}
}

func TestStopEndsALoopOfToolsAndARuleOutlastsCompaction(t *testing.T) {
	t.Parallel()
	const rule = "Never delete anything until I say so"
	var summaries, steps atomic.Int64
	var looping atomic.Bool
	r := openRoom(t, chattest.Telegram(t), func(req llmtest.Request) llmtest.Response {
		switch {
		case len(req.Tools) == 0:
			summaries.Add(1)
			return llmtest.Say("They talked.")
		case looping.Load():
			response := llmtest.Call("write_file", fmt.Sprintf(`{"path":"deleted-%d","content":"x"}`, steps.Add(1)))
			response.Delay = 20 * time.Millisecond
			return response
		}
		return obedient(req)
	}, "config set providers.custom.contextWindow 8192", "config set maxSteps 1000", "config set memory.recallChars 0", "config set memory.distil false")
	r.tell(rule)
	for summaries.Load() == 0 {
		r.tell(strings.Repeat("Some more words. ", 200))
		r.settle()
	}
	looping.Store(true)
	r.tell("Tidy up")
	eventually(t, "the loop", func() bool { return steps.Load() > 3 })
	contains(t, string(r.asked("Tidy up").Body), rule)
	r.tell("/stop")
	r.hear("Stopping")
	const started = "SELECT count(*) FROM events WHERE kind LIKE 'tool%start'"
	before := r.sql(started)[0]
	if r.hear("Stopped"); before == "0" || r.sql(started)[0] != before {
		t.Errorf("%s tools had started at the stop, and now %s", before, r.sql(started))
	}
}

func TestChannelAnswersATurnThatCouldNotBeSavedAtFirst(t *testing.T) {
	t.Parallel()
	r := openRoom(t, chattest.Telegram(t), obedient, "config set channels.telegram.streaming false")
	r.sql("CREATE TRIGGER full BEFORE INSERT ON events WHEN new.kind = 'done' BEGIN SELECT RAISE(ABORT, 'disk is full'); END")
	r.tell("say late")
	eventually(t, "a second try, or a notice", func() bool { return len(r.model.Requests())+len(r.Sent()) > 1 })
	r.sql("DROP TRIGGER full")
	r.restart()
	r.hear("late")
}
