package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

// A Choice is one entry of a menu. Its Line is the command to run; one that ends in a space is for the owner to finish.
type Choice struct{ Label, Line string }

// Menu returns the choices that a front may offer in the place of running a command, or none.
func (a *Agent) Menu(ctx context.Context, s Session, line string) (choices []Choice, err error) {
	name, rest := firstWord(line)
	settings := a.Settings.Now()
	switch name = strings.ToLower(name); {
	case name == "/model" && rest == "" || name == "/settings" && rest == "model":
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		for _, offer := range a.Models.Offers(ctx, true) {
			for _, model := range offer.Models {
				choices = append(choices, Choice{model.Name, "/model " + model.Name})
			}
		}
		return append(choices, Choice{"Another…", "/model "}), nil
	case name == "/conversations" && rest == "":
		list, err := a.Log.Conversations(store.Filter{Space: cmp.Or(s.Space, memory.Owner), Limit: 500})
		for _, c := range list {
			choices = append(choices, Choice{c.Updated.In(settings.Location()).Format("2006-01-02 15:04  ") + c.Title, "/conversations " + c.ID})
		}
		return choices, err
	case name != "/settings":
		return nil, nil
	}
	for _, setting := range settings.Common() {
		line := "/settings " + setting.Key
		if setting.Choices == nil && setting.Key != "model" {
			line += " "
		}
		if rest == "" {
			choices = append(choices, Choice{fmt.Sprintf("%-34s %s", setting.Help, cmp.Or(setting.Value, "default")), line})
		}
		for _, value := range setting.Choices {
			if rest == setting.Key {
				choices = append(choices, Choice{value, line + " " + value})
			}
		}
	}
	return choices, nil
}
