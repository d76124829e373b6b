package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/tool"
)

const geocoder, forecaster = "geocoding-api.open-meteo.com", "api.open-meteo.com"

func weatherTool(settings func() *config.Settings) tool.Tool {
	type args struct {
		City string `json:"city" jsonschema:"such as Paris or Paris, Texas"`
	}
	manifest := tool.Manifest{
		Name: "weather", Description: "Get the current weather, the temperature and a week's forecast for a city.",
		Needs: tool.Network, ReadOnly: true, Catalog: true, Guests: true, Outside: true,
	}
	return tool.New(manifest, func(_ tool.Caller, a args) (tool.Plan, error) {
		own := strings.TrimRight(settings().Weather.BaseURL, "/")
		return tool.Plan{Summary: a.City, Hosts: []string{geocoder, forecaster}, Endpoint: own, Run: func(ctx context.Context, grant tool.Grant) (tool.Result, error) {
			at, err := locate(ctx, grant.Client, cmp.Or(own, "https://"+geocoder), a.City)
			if err != nil {
				return tool.Result{}, err
			}
			report, err := forecast(ctx, grant.Client, cmp.Or(own, "https://"+forecaster), at)
			return tool.Result{Text: report}, err
		}}, nil
	})
}

type place struct {
	Name, Admin1, Country string
	Code                  string `json:"country_code"`
	Latitude, Longitude   float64
}

// locate looks up the name alone, as the geocoder wants it, and picks by the region after the comma.
func locate(ctx context.Context, client *http.Client, base, city string) (place, error) {
	name, region, _ := strings.Cut(city, ",")
	var found struct{ Results []place }
	if err := getJSON(ctx, client, base+"/v1/search", url.Values{"name": {strings.TrimSpace(name)}, "count": {"20"}}, &found); err != nil {
		return place{}, err
	}
	if len(found.Results) == 0 {
		return place{}, fmt.Errorf("no place is named %q; try another spelling, or a larger town nearby", name)
	}
	region, _, _ = strings.Cut(region, ",")
	named := func(s string) bool { return s != "" && strings.EqualFold(s, strings.TrimSpace(region)) }
	return found.Results[max(slices.IndexFunc(found.Results, func(p place) bool { return named(p.Admin1) || named(p.Country) || named(p.Code) }), 0)], nil
}

func forecast(ctx context.Context, client *http.Client, base string, at place) (string, error) {
	var weather struct {
		Current struct {
			Temperature *float64 `json:"temperature_2m"`
			Wind        float64  `json:"wind_speed_10m"`
			Code        int      `json:"weather_code"`
		}
		Daily struct {
			Time []string
			Code []int     `json:"weather_code"`
			Low  []float64 `json:"temperature_2m_min"`
			High []float64 `json:"temperature_2m_max"`
			Rain []float64 `json:"precipitation_sum"`
		}
	}
	err := getJSON(ctx, client, base+"/v1/forecast", url.Values{
		"latitude": {fmt.Sprint(at.Latitude)}, "longitude": {fmt.Sprint(at.Longitude)}, "timezone": {"auto"},
		"current": {"temperature_2m,wind_speed_10m,weather_code"}, "daily": {"weather_code,temperature_2m_min,temperature_2m_max,precipitation_sum"},
	}, &weather)
	now, days := weather.Current, weather.Daily
	if err != nil || now.Temperature == nil {
		return "", cmp.Or(err, fmt.Errorf("Open-Meteo has no weather for %s", at.Name))
	}
	names := slices.DeleteFunc([]string{at.Name, at.Admin1, at.Country}, func(s string) bool { return s == "" })
	lines := []string{fmt.Sprintf("%s: %g °C, %s, wind %g km/h (Open-Meteo)", strings.Join(names, ", "), *now.Temperature, sky(now.Code), now.Wind)}
	for i := range min(len(days.Time), len(days.Code), len(days.Low), len(days.High), len(days.Rain)) {
		lines = append(lines, fmt.Sprintf("%s: %g to %g °C, %s, %g mm", days.Time[i], days.Low[i], days.High[i], sky(days.Code[i]), days.Rain[i]))
	}
	return strings.Join(lines, "\n"), nil
}

// sky words a WMO weather code.
func sky(code int) string {
	for _, upTo := range []struct {
		code int
		name string
	}{{1, "clear"}, {2, "partly cloudy"}, {3, "overcast"}, {48, "fog"}, {57, "drizzle"}, {65, "rain"}, {67, "freezing rain"}, {77, "snow"}, {82, "showers"}, {86, "snow showers"}} {
		if code <= upTo.code {
			return upTo.name
		}
	}
	return "thunderstorm"
}
