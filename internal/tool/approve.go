package tool

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/event"
)

// A question is what the owner would be asked. Without reasons it needs no asking.
type question struct {
	plan    []string
	reasons []reason
}

// A reason is why a yes is needed. Its rule is what "always" would allow, if anything.
type reason struct{ why, rule string }

func (q *question) show(lines ...string) {
	q.plan = append(q.plan, slices.DeleteFunc(lines, func(line string) bool { return line == "" })...)
}

func (q *question) because(why, rule string) { q.reasons = append(q.reasons, reason{why, rule}) }

// ruleLife is how long "always" lasts.
const ruleLife = 90 * 24 * time.Hour

// ask returns nil once the question has its yes: from a saved rule, from
// earlier in the same call, or from the owner now.
func (c *call) ask(ctx context.Context, q question) error {
	c.asking.Lock()
	defer c.asking.Unlock()
	var whys, rules []string
	for _, r := range q.reasons {
		if r.rule != "" && c.From.IsOwner() {
			rule := c.Redact(c.tool.Name + " may " + r.rule)
			if approved, err := c.Rules.Approved(rule, c.Now()); err != nil {
				return err
			} else if approved {
				continue
			}
			rules = append(rules, rule)
		}
		whys = append(whys, r.why)
	}
	if len(whys) == 0 {
		return nil
	}
	if len(rules) < len(whys) || c.Ephemeral {
		rules = nil
	}
	approval := event.Approval{
		CallID: c.id, Tool: c.tool.Name, Always: strings.Join(rules, "; "),
		Reason: c.Redact(strings.Join(whys, "; ")), Plan: c.Redact(cmp.Or(strings.Join(q.plan, "\n"), c.plan.Summary)),
	}
	if err, asked := c.answers[approval]; asked {
		return err
	}
	answer, err := c.putToOwner(ctx, approval)
	for _, rule := range rules {
		if answer == event.Always && err == nil {
			err = c.Rules.Approve(rule, c.Now(), c.Now().Add(ruleLife))
		}
	}
	c.answers[approval] = err
	return err
}

func (c *call) putToOwner(ctx context.Context, approval event.Approval) (event.Answer, error) {
	if c.hooks.Ask == nil {
		return event.Deny, refuse("this needs the owner's approval (%s), and there is no terminal to ask on. Tell them so", approval.Reason)
	}
	answer, err := c.hooks.Ask(ctx, approval)
	switch {
	case err != nil:
		return event.Deny, refusal{err}
	case answer != event.Once && answer != event.Always:
		return event.Deny, refuse("the owner said no. Do not try another way; ask them what they want")
	}
	return answer, nil
}
