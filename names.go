package weft

import (
	"example.com/weft/internal/agent"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/event"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/tool"
)

// The types of conversations, tools and models, under their public names.
type (
	// Session is one person's place in a conversation. The zero value is the owner, in a new one.
	Session = agent.Session
	// Receipt names the turn that answers an accepted input.
	Receipt = agent.Receipt
	// Principal is who is asking. The zero value is the owner.
	Principal = event.Principal
	// Event is one entry of a conversation. Its Body is one of the types below, or a kind to ignore.
	Event = event.Event
	// Input is something a person said.
	Input = event.Input
	// Prompt opens a turn, and holds what was recalled.
	Prompt = event.Prompt
	// Delta is the next piece of the Reply being written.
	Delta = event.Delta
	// Retry withdraws the deltas since the last stored event.
	Retry = event.Retry
	// Reply is the model's complete answer in one step.
	Reply = event.Reply
	// Approval asks the owner whether a tool call may run.
	Approval = event.Approval
	// Answer is the owner's response to an Approval.
	Answer = event.Answer
	// ToolStart says that a call is about to run.
	ToolStart = event.ToolStart
	// ToolResult is the one outcome of a call.
	ToolResult = event.ToolResult
	// Done closes a turn.
	Done = event.Done

	// Tool is made by NewTool.
	Tool = tool.Tool
	// Manifest says what a tool is and what it may do.
	Manifest = tool.Manifest
	// Caller is the turn on whose behalf a tool runs.
	Caller = tool.Caller
	// Plan is exactly what one call would do.
	Plan = tool.Plan
	// Grant holds what the gate allowed for a Plan.
	Grant = tool.Grant
	// Result is what the model is told of a call.
	Result = tool.Result

	// Network is how hosts are found and reached.
	Network = egress.Network

	// Model answers one request, whole or not at all.
	Model = llm.Model
	// ModelRequest is one step's question.
	ModelRequest = llm.Request
	// ModelDelta is the next piece of a ModelReply.
	ModelDelta = llm.Delta
	// ModelReply is a Model's complete answer.
	ModelReply = llm.Reply
	// Message is one entry of a ModelRequest's history.
	Message = llm.Message
	// ToolCall is a Model's request to run a tool.
	ToolCall = llm.ToolCall
)

// The answers to an Approval, the ends of a turn, the needs of a Manifest and the roles of a Message.
const (
	Deny   = event.Deny
	Once   = event.Once
	Always = event.Always

	Answered    = event.Answered
	Failed      = event.Failed
	Stopped     = event.Stopped
	Interrupted = event.Interrupted

	ReadFiles   = tool.ReadFiles
	WriteFiles  = tool.WriteFiles
	RunCommands = tool.RunCommands
	UseNetwork  = tool.Network

	RoleUser      = llm.User
	RoleAssistant = llm.Assistant
	RoleTool      = llm.Tool
)

// ErrBusy has the call tried again after a wait, when a Model's error wraps it.
var ErrBusy = llm.ErrBusy

// A turn that a budget refused ends in one of these. Each is an ErrBudget.
var (
	ErrBudget             = infer.ErrBudget
	ErrDayBudget          = infer.ErrDayBudget
	ErrMonthBudget        = infer.ErrMonthBudget
	ErrConversationBudget = infer.ErrConversationBudget
)
