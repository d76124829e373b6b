package chat

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/disk"
	"example.com/weft/internal/store"
	"example.com/weft/internal/tool"
)

type messageArgs struct {
	Text string `json:"text,omitempty" jsonschema:"Markdown"`
	File string `json:"file,omitempty" jsonschema:"path of a picture or document to send"`
	To   string `json:"to,omitempty" jsonschema:"owner, a channel such as telegram, or channel:id of a guest or group; default this chat, else the owner"`
}

// Tool is the message tool. It only queues, so it works in any process.
func Tool(log *store.Store, settings func() *config.Settings, redact func(string) string) tool.Tool {
	manifest := tool.Manifest{
		Name: "message", Catalog: true, Needs: tool.ReadFiles,
		Description: "Send a message, photo or file to a chat on Telegram, Slack, Discord or WhatsApp. Your reply to the user needs no call.",
	}
	return tool.New(manifest, func(caller tool.Caller, args messageArgs) (tool.Plan, error) {
		if strings.TrimSpace(args.Text) == "" && args.File == "" {
			return tool.Plan{}, errors.New("give text, a file or both")
		}
		to, err := recipient(log, settings(), caller.Conversation, args.To)
		if err != nil {
			return tool.Plan{}, err
		}
		plan := tool.Plan{Summary: to.String(), Path: args.File, Detail: fmt.Sprintf("to %s:\n%s", to, args.Text)}
		switch {
		case to.Kind == Owner || to.String() == caller.Conversation:
		case to.Channel == "whatsapp":
			plan.Confirm = "this writes to someone else from your WhatsApp number"
		default:
			plan.Exit, plan.Always = "this writes to someone other than you", "message "+to.String()
		}
		plan.Run = func(_ context.Context, grant tool.Grant) (_ tool.Result, err error) {
			post := store.Post{Conversation: to.String(), Key: "message " + rand.Text(), Text: redact(args.Text)}
			if args.File != "" {
				post.FileName = filepath.Base(grant.Name)
				if post.File, err = readGranted(grant); err != nil {
					return tool.Result{}, fmt.Errorf("%s: %w", args.File, err)
				}
			}
			return tool.Result{Text: "Queued for " + to.String() + ". Weft's server delivers it."}, log.Queue(post)
		}
		return plan, nil
	})
}

func readGranted(grant tool.Grant) ([]byte, error) {
	info, err := grant.Root.Stat(grant.Name)
	if err == nil {
		err = disk.Plain(info)
	}
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return nil, errors.New("it is empty")
	}
	file, err := grant.Root.Open(grant.Name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readFile(file)
}

// recipient finds the chat that the model means, among those that the owner has let in.
func recipient(log *store.Store, settings *config.Settings, current, name string) (Address, error) {
	if here, ok := ParseAddress(current); ok && (name == "" || name == current) {
		return here, nil
	}
	if name == "" || strings.EqualFold(name, "owner") {
		name = OwnerChat(settings)
	}
	var names []string
	for _, channel := range config.ChannelNames() {
		chats, err := chatsOn(log, channel, settings.Channels.Named(channel))
		if err != nil {
			return Address{}, err
		}
		for _, to := range chats {
			short := channel + ":" + to.ID
			if name == to.String() || name == short || to.Kind == Owner && strings.EqualFold(name, channel) {
				return to, nil
			}
			names = append(names, fmt.Sprintf("%s (%s)", short, to.Kind))
		}
	}
	if len(names) == 0 {
		return Address{}, errors.New("no chat is set up; the owner can add one with `weft pair`")
	}
	return Address{}, fmt.Errorf("there is no chat %q; choose from %s", name, strings.Join(names[:min(len(names), 30)], ", "))
}

// chatsOn lists a channel's owner and guests, and its groups that are listed or have been answered.
func chatsOn(log *store.Store, name string, channel config.Channel) (chats []Address, err error) {
	if !channel.Enabled {
		return nil, nil
	}
	add := func(kind Kind, ids ...config.ID) {
		for _, id := range ids {
			if to := (Address{Channel: name, Kind: kind, ID: plainID(id)}); id != "" && id != "*" && !slices.Contains(chats, to) {
				chats = append(chats, to)
			}
		}
	}
	add(Owner, channel.Owner)
	add(Guest, channel.AllowFrom...)
	add(Group, channel.GroupAllowFrom...)
	conversations, err := log.Conversations(store.Filter{Origin: name})
	for _, c := range conversations {
		if to, _ := ParseAddress(c.ID); to.Kind == Group && channel.GroupPolicy != "allowlist" || to.Kind == Guest && listed(channel.AllowFrom, to.ID) {
			add(to.Kind, config.ID(to.ID))
		}
	}
	return chats, err
}
