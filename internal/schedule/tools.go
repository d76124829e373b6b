package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/weft/internal/store"
	"example.com/weft/internal/tool"
)

// Tools returns cron, task and objective. Each sees only its caller's space.
func (s *Scheduler) Tools() []tool.Tool {
	return []tool.Tool{
		tool.New(tool.Manifest{Name: "cron", Description: "Reminders and scheduled jobs. To add, give message or prompt, and at, every_seconds or cron_expr."}, s.planCron),
		tool.New(tool.Manifest{Name: "task", Description: "Start, follow or stop a long task that works toward a goal in the background.", Catalog: true}, s.planTask),
		tool.New(tool.Manifest{Name: "objective", Description: "Keep the owner's long-term objectives and goals, each with a review date.", Catalog: true}, s.planObjective),
	}
}

// mandateOf refuses background work that would order more of it, or outlast an ephemeral conversation.
func mandateOf(caller tool.Caller) (store.Mandate, error) {
	mandate := store.Mandate{Conversation: cmp.Or(caller.Root, caller.Conversation), Space: caller.Space, Agent: caller.Agent, Tools: caller.Tools, Outside: caller.Marked}
	switch {
	case caller.From.Job != "":
		return mandate, errors.New("a job or a task cannot change the schedule")
	case caller.Ephemeral:
		return mandate, errors.New("this conversation is ephemeral, so it cannot change the schedule")
	}
	return mandate, nil
}

// doing makes a plan whose result is one line.
func doing(plan tool.Plan, do func() (string, error)) tool.Plan {
	plan.Run = func(context.Context, tool.Grant) (tool.Result, error) {
		told, err := do()
		if err != nil {
			return tool.Result{}, err
		}
		return tool.Result{Text: told}, nil
	}
	return plan
}

// listing makes a plan that describes things, and is marked if any of them is.
func listing[T any](find func() ([]T, error), describe func(T) (line string, outside bool)) tool.Plan {
	return tool.Plan{Summary: "list", Run: func(context.Context, tool.Grant) (result tool.Result, _ error) {
		found, err := find()
		lines := make([]string, len(found))
		for i, thing := range found {
			var outside bool
			lines[i], outside = describe(thing)
			result.Outside = result.Outside || outside
		}
		result.Text = cmp.Or(strings.Join(lines, "\n"), "There are none.")
		return result, err
	}}
}

type cronArgs struct {
	Action string `json:"action" oneof:"add list remove"`
	Request
	JobID string `json:"job_id,omitempty"`
}

func (s *Scheduler) planCron(caller tool.Caller, a cronArgs) (tool.Plan, error) {
	if a.Action == "list" {
		return listing(func() ([]store.Job, error) {
			jobs, err := s.Store.Jobs(caller.Space)
			return slices.DeleteFunc(jobs, func(j store.Job) bool { return j.Next.IsZero() && j.Paused == "" }), err
		}, func(j store.Job) (string, bool) { return s.Describe(j), j.Outside }), nil
	}
	mandate, err := mandateOf(caller)
	if err != nil {
		return tool.Plan{}, err
	}
	if a.Action == "remove" {
		job, err := s.Store.Job(a.JobID)
		if err != nil || job.Space != caller.Space {
			return tool.Plan{}, fmt.Errorf("there is no job %q; list them to find its id", a.JobID)
		}
		plan := tool.Plan{Summary: "remove " + job.ID, Detail: "remove " + s.Describe(job), Exit: "this removes a job"}
		return doing(plan, func() (string, error) { return "Removed.", s.Remove(job.ID) }), nil
	}
	job, err := s.Draft(a.Request, mandate)
	plan := tool.Plan{Summary: job.Message + job.Prompt}
	if job.Prompt != "" {
		plan.Exit, plan.Detail = "this starts a job that uses tools", s.Describe(job)+"\n"+job.Prompt
	}
	return doing(plan, func() (string, error) { return s.Add(job) }), err
}

type taskArgs struct {
	Action string `json:"action" oneof:"start list stop"`
	TaskRequest
	ID string `json:"id,omitempty"`
}

func (s *Scheduler) planTask(caller tool.Caller, a taskArgs) (tool.Plan, error) {
	return s.planGoal(caller, store.Task, a.Action, a.ID, func(m store.Mandate) (store.Goal, error) { return s.DraftTask(a.TaskRequest, m) })
}

type objectiveArgs struct {
	Action string `json:"action" oneof:"add list close"`
	ObjectiveRequest
	ID string `json:"id,omitempty"`
}

func (s *Scheduler) planObjective(caller tool.Caller, a objectiveArgs) (tool.Plan, error) {
	return s.planGoal(caller, store.Objective, a.Action, a.ID, func(m store.Mandate) (store.Goal, error) { return s.DraftObjective(a.ObjectiveRequest, m) })
}

func (s *Scheduler) planGoal(caller tool.Caller, kind, action, id string, draft func(store.Mandate) (store.Goal, error)) (tool.Plan, error) {
	if action == "list" {
		return listing(func() ([]store.Goal, error) { return s.Store.Goals(kind, "", caller.Space) },
			func(g store.Goal) (string, bool) {
				return s.DescribeGoal(g, g.Status == store.Running || g.ID == id), g.Outside
			}), nil
	}
	mandate, err := mandateOf(caller)
	if err != nil {
		return tool.Plan{}, err
	}
	if action == "stop" || action == "close" {
		g, err := s.Store.Goal(kind, id)
		if err != nil || g.Space != caller.Space {
			return tool.Plan{}, fmt.Errorf("there is no %s %q; list them to find its id", kind, id)
		}
		plan := tool.Plan{Summary: action + " " + id, Detail: action + " " + s.DescribeGoal(g, false), Exit: "this ends work that you ordered"}
		return doing(plan, func() (string, error) { return "Ended.", s.End(kind, id) }), nil
	}
	g, err := draft(mandate)
	plan := tool.Plan{Summary: g.Goal, Detail: g.Goal + "\n" + s.DescribeGoal(g, true)}
	if kind == store.Task {
		plan.Exit = fmt.Sprintf("this starts a task that uses tools and up to %d tokens", g.Tokens)
	} else if len(g.Allowed) > 0 {
		plan.Confirm = "this lets Weft apply repairs unasked"
	}
	return doing(plan, func() (string, error) { return s.Begin(g) }), err
}
