package infer

import (
	"errors"
	"fmt"
	"math"
	"time"

	"example.com/weft/internal/store"
)

// The budgets that can refuse a call. Each is an ErrBudget.
var (
	ErrBudget             = errors.New("budget is spent")
	ErrDayBudget          = fmt.Errorf("today's %w", ErrBudget)
	ErrMonthBudget        = fmt.Errorf("this month's %w", ErrBudget)
	ErrTaskBudget         = fmt.Errorf("this task's %w", ErrBudget)
	ErrConversationBudget = fmt.Errorf("this conversation's %w", ErrBudget)
)

// Compress is the policy under which a conversation that has spent its budget is summarised and goes on.
const Compress = "compress_and_continue"

const (
	// leastOutput is the shortest reply that is worth asking for.
	leastOutput = 64
	warnAt      = 0.8
)

// A budget is one cap, as it stands for one request.
type budget struct {
	key  string // in the settings, under budget
	kind error
	cap  float64
	// since is the start of the period, unless the cap is on a conversation.
	since   time.Time
	dollars bool
	// share says that the cap is one guest's conversation's part of the period's, and that spent is filled in.
	share bool
	// spent is by finished requests and the prompts of running ones, and held for those ones' replies.
	spent, held float64
}

// Today returns the start of the owner's day.
func (g *Gate) Today() time.Time {
	now := g.Now().In(g.Settings().Location())
	return time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
}

// budgets returns the caps that cover a request.
func (g *Gate) budgets(conversation string, price Price) (list []budget) {
	caps, paid := g.Settings().Budget, price != Price{}
	if paid && caps.DayUSD > 0 {
		list = append(list, budget{key: "dayUsd", kind: ErrDayBudget, cap: caps.DayUSD, since: g.Today(), dollars: true})
	}
	if paid && caps.MonthUSD > 0 {
		today := g.Today()
		list = append(list, budget{key: "monthUsd", kind: ErrMonthBudget, cap: caps.MonthUSD, since: today.AddDate(0, 0, 1-today.Day()), dollars: true})
	}
	if caps.DayTokens > 0 {
		list = append(list, budget{key: "dayTokens", kind: ErrDayBudget, cap: float64(caps.DayTokens), since: g.Today()})
	}
	if caps.ConversationTokens > 0 && conversation != "" {
		list = append(list, budget{key: "conversationTokens", kind: ErrConversationBudget, cap: float64(caps.ConversationTokens)})
	}
	return list
}

// A guest's conversation has one part in guestParts of a day's or a month's cap, and none of its last half.
const guestParts = 10

// forGuest narrows the caps on a request. A conversation makes one request at a time, so its share needs no hold.
func (g *Gate) forGuest(all []budget, account string) (narrowed []budget, err error) {
	for _, b := range all {
		if !b.since.IsZero() {
			report, err := g.Ledger.Usage(b.since, account)
			if err != nil {
				return nil, err
			}
			share := b
			share.share, share.cap, share.spent = true, b.cap/guestParts, b.measureTotal(report.Total)
			narrowed, b.cap = append(narrowed, share), b.cap/2
		}
		narrowed = append(narrowed, b)
	}
	return narrowed, nil
}

func (b *budget) read(ledger store.Ledger, conversation string) (err error) {
	if b.share {
		return nil
	}
	var tally store.Tally
	if b.since.IsZero() {
		tally, err = ledger.Conversation(conversation, errors.Is(b.kind, ErrTaskBudget))
	} else {
		tally, err = ledger.Since(b.since)
	}
	b.spent, b.held = b.measure(tally.Spent), b.measure(tally.Held)
	return err
}

func (b *budget) measure(a store.Amount) float64 {
	if b.dollars {
		return a.USD
	}
	return float64(a.Tokens)
}

func (b *budget) measureTotal(t store.Total) float64 {
	return b.measure(store.Amount{Tokens: t.Input + t.Output, USD: t.USD + t.AssumedUSD})
}

// room returns how many tokens of reply fit beside a prompt, or a negative number if the prompt does not.
func (b *budget) room(used float64, prompt int, price Price) int {
	in, out := 1.0, 1.0
	if b.dollars {
		in, out = max(price.Input, price.CacheWrite)/1e6, max(price.Output/1e6, 1e-18)
	}
	return int(max(min(math.Floor((b.cap-used-float64(prompt)*in)/out), math.MaxInt32), -1))
}

func (b *budget) state(spent float64) string {
	if b.dollars {
		return Dollars(spent) + " of " + Dollars(b.cap)
	}
	return fmt.Sprintf("%.0f of %.0f tokens", spent, b.cap)
}

func (b *budget) raise() string {
	return fmt.Sprintf("`weft config set budget.%s N`, or /settings in a chat, raises it", b.key)
}

func (b *budget) refusal(prompt int, guest bool) error {
	if guest {
		return fmt.Errorf("the guests' share of %w", b.kind)
	}
	if errors.Is(b.kind, ErrTaskBudget) {
		return fmt.Errorf("%w: %s used", b.kind, b.state(b.spent))
	}
	next := map[error]string{ErrDayBudget: "It starts afresh at midnight", ErrMonthBudget: "It starts afresh on the 1st", ErrConversationBudget: "/new starts another conversation"}[b.kind]
	return fmt.Errorf("%w: %s used, which leaves too little for a request of %d tokens. %s; %s", b.kind, b.state(b.spent), prompt, next, b.raise())
}

// Dollars writes a sum in cents, and a small one more exactly.
func Dollars(usd float64) string {
	if usd > 0 && usd < 0.1 {
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

// Cost writes what a total cost, keeping apart what is only assumed.
func Cost(t store.Total) string {
	switch {
	case t.AssumedUSD == 0:
		return Dollars(t.USD)
	case t.USD == 0:
		return Dollars(t.AssumedUSD) + " assumed"
	}
	return Dollars(t.USD) + " + " + Dollars(t.AssumedUSD) + " assumed"
}

// Budgets says how the caps on the day and the month stand, a line for each.
func (g *Gate) Budgets() (lines []string, err error) {
	for _, b := range g.budgets("", assumedPrice) {
		report, err := g.Ledger.Usage(b.since, "")
		if err != nil {
			return nil, err
		}
		lines = append(lines, "budget."+b.key+": "+b.state(b.measureTotal(report.Total)))
	}
	return lines, nil
}

// Renew starts a conversation's budget afresh.
func (g *Gate) Renew(conversation string) error { return g.Ledger.Forgive(g.Account(conversation)) }

// Account returns the name under which the ledger knows a conversation.
func (g *Gate) Account(conversation string) string {
	if g.Private && conversation != "" {
		return g.alias(conversation)
	}
	return conversation
}
