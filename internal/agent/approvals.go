package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/store"
)

// A Question is an Approval that waits for its answer.
type Question struct {
	event.Approval
	Conversation string
	Asked        time.Time

	answered chan event.Answer
}

var errStopped = errors.New("the turn was stopped")

func (t *turn) askOwner(ctx context.Context, approval event.Approval) (event.Answer, error) {
	if ctx.Err() != nil {
		return event.Deny, errStopped
	}
	a := t.agent
	patience := time.Duration(a.Settings.Now().Access.ApprovalSeconds) * time.Second
	patience = min(patience, cmp.Or(t.session.Patience, patience))
	approval.ID, approval.Expires = newID(12), a.Now().Add(patience)
	question := Question{approval, t.id, a.Now(), make(chan event.Answer, 1)}
	a.questions.Store(approval.ID, question)
	defer a.questions.Delete(approval.ID)
	if err := t.append(store.Written, approval); err != nil {
		return event.Deny, err
	}
	answer, err := event.Deny, errStopped
	select {
	case answer = <-question.answered:
		err = nil
	case <-time.After(patience):
		err = errors.New("the owner did not answer in time")
	case <-ctx.Done():
	}
	return answer, errors.Join(err, t.append(store.Written, event.Decision{ID: approval.ID, Answer: answer}))
}

// Questions lists the approvals that wait, the oldest first.
func (a *Agent) Questions() (list []Question) {
	for _, question := range a.questions.Range {
		list = append(list, question.(Question))
	}
	slices.SortFunc(list, func(a, b Question) int { return a.Asked.Compare(b.Asked) })
	return list
}

// ErrNoApproval reports an approval that is not waiting for an answer.
var ErrNoApproval = errors.New("no such approval is waiting")

// Decide answers an Approval. Only the owner can, and only once.
func (a *Agent) Decide(from event.Principal, id string, answer event.Answer) error {
	if !from.IsOwner() {
		return errors.New("only the owner can answer an approval")
	}
	question, waiting := a.questions.LoadAndDelete(id)
	if !waiting {
		return ErrNoApproval
	}
	question.(Question).answered <- answer
	return nil
}
