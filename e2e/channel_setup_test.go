package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/front/chat/chattest"
	"example.com/weft/internal/llm/llmtest"
)

func TestSetupLeadsFromNothingToAFirstReplyInAChat(t *testing.T) {
	r := &room{Fake: chattest.Discord(t)}
	h := newHome(t).use(llmtest.Chat(t, obedient))
	h.ok("config", "set", "channels.discord.apiUrl", r.URL)
	_, token, _ := strings.Cut(r.Env[0], "=")
	p := h.openPane("sh", "-c", binary+" setup; cat")
	for _, step := range [][2]string{{"Provider", "custom"}, {"Address", ""}, {"Model", ""}, {"chat app", "Discord"}, {"DISCORD_BOT_TOKEN", token}} {
		p.await(step[0])
		p.say(step[1])
	}
	code := regexp.MustCompile(`(?m)^weft-\w{10}$`)
	screen := p.until("the code", code.MatchString)
	contains(t, screen, "Message Content Intent", "authorize?client_id=1&", "weft start")
	lacks(t, screen, token)
	r.server = h.serve()
	r.healthy(false, "connected")
	r.tell(code.FindString(screen))
	r.hear("paired")
	r.settle()
}

func TestPairSaysWhatIsMissing(t *testing.T) {
	h := newHome(t)
	contains(t, h.fails(2, "pair", "signal"), "telegram, slack, discord, whatsapp")
	contains(t, h.fails(1, "pair", "slack"), "socket_mode_enabled: true", "SLACK_BOT_TOKEN and SLACK_APP_TOKEN")
	contains(t, h.ok("config", "get", "channels.slack.enabled"), "false")
}

func TestChannelGetsTheReminderThatWasSetInIt(t *testing.T) {
	t.Parallel()
	r := openRoom(t, chattest.Telegram(t), obedient)
	r.tell(`call cron {"action":"add","at":"` + time.Now().Add(2*time.Second).Format(time.RFC3339) + `","message":"Water the plants"}`)
	r.hear("Result")
	eventually(t, "the reminder", func() bool { return len(r.replies()) == 2 })
	contains(t, r.replies()[1], "Water the plants")
}

func TestAJobsResultOutlastsAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	r := openRoom(t, chattest.Telegram(t), obedient)
	r.Fail(failing("send", chattest.BadGateway))
	r.ok("cron", "add", "--at", time.Now().Format(time.RFC3339), "--prompt", "say ferry")
	eventually(t, "a failed delivery is told", func() bool { runs := r.runs(); return len(runs) == 1 && strings.Contains(runs[0].Delivery, "502") })
	r.restart()
	r.Fail(nil)
	r.hear("ferry")
	eventually(t, "the delivery is told", func() bool { return r.runs()[0].Delivery == "delivered" })
	if asked := len(r.model.Requests()); asked != 1 {
		t.Errorf("the model was asked %d times", asked)
	}
}
