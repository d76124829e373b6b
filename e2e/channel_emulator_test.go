package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/testenv"
)

// emulatedUser pairs, talks and presses a button through the emulator's own client, and prints each reply.
const emulatedUser = `
const [module, port, token, code, planted] = process.argv.slice(1)
const server = new (require(module))({host: '127.0.0.1', port: Number(port), storeTimeout: 600})
server.start().then(async () => {
	const client = server.getClient(token, {userId: 42, chatId: 42, timeout: 60000, interval: 20})
	const until = async text => {
		for (;;) for (const {message} of (await client.getUpdates()).result) {
			console.log(message.text)
			if (message.text.includes(text)) return message
		}
	}
	await client.sendCommand(client.makeCommand('/start ' + code)); await until('paired')
	await client.sendMessage(client.makeMessage('say **a<b**')); await until('a&lt;b')
	await client.sendCommand(client.makeCommand('/status')); await until('Model')
	await client.sendMessage(client.makeMessage('say ' + 'word '.repeat(2000) + 'end')); await until('end')
	await client.sendMessage(client.makeMessage(planted))
	const deny = (await until('May I')).reply_markup.inline_keyboard[0][1].callback_data
	await client.sendCallback(client.makeCallbackQuery(deny)); await until('the owner said no')
	process.exit(0)
}).catch(error => { console.error(error); process.exit(1) })`

func TestTelegramAgainstAnIndependentEmulator(t *testing.T) {
	module := os.Getenv("WEFT_TEST_TELEGRAM_EMULATOR")
	testenv.Need(t, module != "", "this needs node, and WEFT_TEST_TELEGRAM_EMULATOR set to the folder of npm's telegram-test-api")
	t.Parallel()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	// The emulator reads JSON only. The real API takes forms too, which is what the library sends.
	forms := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Rewrite: func(r *httputil.ProxyRequest) {
			if r.SetURL(&url.URL{Scheme: "http", Host: free.Addr().String()}); r.In.ParseMultipartForm(1<<20) != nil {
				return
			}
			fields := map[string]any{}
			for name := range r.In.MultipartForm.Value {
				if fields[name] = r.In.FormValue(name); name != "text" && json.Valid([]byte(r.In.FormValue(name))) {
					fields[name] = json.RawMessage(r.In.FormValue(name))
				}
			}
			body, _ := json.Marshal(fields) // each is a string, or valid
			r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			r.Out.Header.Set("Content-Type", "application/json")
		},
	})
	forms.Start()
	t.Cleanup(forms.Close)

	h := newHome(t).use(llmtest.Chat(t, obedient))
	h.ok("config", "set", "channels.telegram.apiUrl", forms.URL)
	h.pipe("1:emulated", "secret", "set", "TELEGRAM_BOT_TOKEN")
	code := strings.TrimSpace(h.ok("pair", "telegram"))
	h.serve()
	outside := fmt.Sprintf(`call read_file {"path":%q}`, t.TempDir()+"/notes.txt")
	user := exec.CommandContext(t.Context(), "node", "-e", emulatedUser, module, fmt.Sprint(free.Addr().(*net.TCPAddr).Port), "1:emulated", code, outside)
	output, err := user.CombinedOutput()
	if err != nil || strings.Count(string(output), "word") != 2000 {
		t.Fatalf("%v\n%s", err, output)
	}
	contains(t, string(output), "<b>a&lt;b</b>", "telegram:owner:42", "outside the workspace")
}
