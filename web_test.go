package weft_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding/japanese"

	"example.com/weft"
)

func newWebRig(t *testing.T, settings string) (*rig, *web) {
	w := newWeb(t)
	r := newRig(t, obey, weft.Options{Network: w.Network})
	r.write("config.json", settings)
	r.restart()
	return r, w
}

func TestFetch(t *testing.T) {
	r, w := newWebRig(t, "{}")
	shiftJIS, err := japanese.ShiftJIS.NewEncoder().String("日本語のページ")
	must(t, err)
	for path, page := range map[string][3]string{
		"article": {"text/html", "<nav><a href=/>Menu</a></nav><article><h1>Tea</h1><p>" + strings.Repeat("It is brewed. ", 50) + `<a href="../b">More</a></p></article>`, "[More](https://example.com/b)"},
		"meta":    {"text/html", `<meta charset="shift_jis"><p>` + shiftJIS, "日本語のページ"},
		"header":  {"text/plain; charset=Shift_JIS", shiftJIS, "日本語のページ"},
		"latin":   {"text/plain", "caf\xe9", "café"},
		"json":    {"application/json", `{"é":"<b>"}`, `{"é":"<b>"}`},
		"zip":     {"application/octet-stream", "PK\x03\x04\x00", "application/zip, not text"},
		"app":     {"text/html", "<script>go()</script>", "may need JavaScript"},
		"pdf":     {"application/octet-stream", onePagePDF("Hello paper"), "[page 1]\nHello paper"},
	} {
		w.serve("example.com/"+path, page[0], page[1])
		got := r.ask(fetch("example.com/" + path))
		contains(t, got, page[2])
		equal(t, strings.Contains(got, "Menu"), false)
	}
	contains(t, r.ask(fetch("https://example.com/missing")), "answered 404")
	contains(t, r.ask(fetch("file:///notes.txt")), "http or https")

	long := strings.Repeat("many wörds ", 5000)
	w.serve("example.com/long", "text/plain", long)
	var whole string
	for more := true; more; {
		var part string
		part, _, more = strings.Cut(r.ask(fmt.Sprintf(`web_fetch {"url":"example.com/long","offset":%d}`, len(whole))), "\n[")
		whole += part
	}
	equal(t, whole == long, true)
}

func onePagePDF(words string) string {
	stream := "BT /F 12 Tf 9 9 Td (" + words + ") Tj ET"
	file, table := "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
	for i, object := range []string{
		"<</Type/Catalog/Pages 2 0 R>>", "<</Type/Pages/Kids[3 0 R]/Count 1>>",
		"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
		fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(stream), stream),
	} {
		table += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%s%strailer\n<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF", file, table, len(file))
}

func TestSearch(t *testing.T) {
	const search, found = `web_search {"query":"tea & cake"}`, "A title\nhttps://tea.example.com/?a=1&b=2\nabout tea & cake"
	settings := func(provider string) string {
		return fmt.Sprintf(`{"search": {"provider": %q, "baseUrl": "https://search.example.com"}}`, provider)
	}
	r, w := newWebRig(t, settings("duckduckgo"))
	w.duckDuckGo(func(query string) (string, string) { return "https://tea.example.com/?a=1&b=2", "about " + query })
	equal(t, r.ask(search), found)

	for page, want := range map[string]string{`202 <form id="challenge-form">`: "blocked", `200 <p>Sorry`: "blocked", `200 <div class="no-results">`: "No results."} {
		r, w = newWebRig(t, settings("duckduckgo"))
		w.HandleFunc("/", func(out http.ResponseWriter, _ *http.Request) {
			out.WriteHeader(map[string]int{"200": 200, "202": 202}[page[:3]])
			fmt.Fprint(out, page[4:])
		})
		contains(t, r.ask(search), want)
	}

	t.Setenv("BRAVE_API_KEY", "brave-key-123")
	t.Setenv("TAVILY_API_KEY", "")
	const results = `"results":[{"title":"A title","url":"https://tea.example.com/?a=1&b=2","%s":"about %s"}]`
	for _, provider := range []string{"brave", "tavily", "searxng"} {
		r, w = newWebRig(t, settings(provider))
		w.HandleFunc("/", func(out http.ResponseWriter, in *http.Request) {
			var body struct{ Query string }
			switch route := in.Method + " " + in.URL.Path; {
			case route == "GET /res/v1/web/search" && in.Header.Get("X-Subscription-Token") == "brave-key-123":
				fmt.Fprintf(out, `{"web":{`+results+`}}`, "description", in.FormValue("q"))
			case route == "POST /search" && in.Header.Get("X-Tavily-Access-Mode") == "keyless" && json.NewDecoder(in.Body).Decode(&body) == nil:
				fmt.Fprintf(out, "{"+results+"}", "content", body.Query)
			case route == "GET /search" && in.FormValue("format") == "json":
				fmt.Fprintf(out, "{"+results+"}", "content", in.FormValue("q"))
			default:
				out.WriteHeader(http.StatusForbidden)
			}
		})
		equal(t, r.ask(search), found)
	}
}

func TestWeather(t *testing.T) {
	r, w := newWebRig(t, `{"weather": {"baseUrl": "https://meteo.example.com"}}`)
	w.HandleFunc("/v1/search", func(out http.ResponseWriter, in *http.Request) {
		if in.FormValue("name") != "Paris" {
			fmt.Fprint(out, `{"generationtime_ms":1}`)
			return
		}
		fmt.Fprint(out, `{"results":[{"name":"Paris","country":"France","latitude":48.8},{"name":"Paris","admin1":"Texas","country":"United States","latitude":33.6}]}`)
	})
	w.HandleFunc("/v1/forecast", func(out http.ResponseWriter, in *http.Request) {
		fmt.Fprintf(out, `{"current":{"temperature_2m":%s,"wind_speed_10m":5,"weather_code":61},
			"daily":{"time":["2027-01-04"],"weather_code":[3],"temperature_2m_min":[-1],"temperature_2m_max":[4],"precipitation_sum":[0.2]}}`, in.FormValue("latitude"))
	})
	equal(t, r.ask(`weather {"city":"Paris, texas"}`), "Paris, Texas, United States: 33.6 °C, rain, wind 5 km/h (Open-Meteo)\n2027-01-04: -1 to 4 °C, overcast, 0.2 mm")
	contains(t, r.ask(`weather {"city":"Paris"}`), "France: 48.8")
	contains(t, r.ask(`weather {"city":"Nowhere"}`), "no place is named")
}
