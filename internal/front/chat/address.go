package chat

import (
	"slices"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/memory"
)

// A Kind says whose chat it is. It is part of a conversation's id, so a
// person whose rights change starts afresh in the right memory.
type Kind string

// The kinds of chat.
const (
	Owner Kind = "owner"
	Guest Kind = "guest"
	Group Kind = "group"
)

// An Address is a chat. Written as telegram:group:-1001:7, it is the id of its conversation.
type Address struct {
	Channel string
	Kind    Kind
	// ID is the group's, or in a direct chat the person's.
	ID string
	// Thread is a topic or a thread within the chat.
	Thread string
}

func (a Address) String() string {
	return strings.TrimSuffix(strings.Join([]string{a.Channel, string(a.Kind), a.ID, a.Thread}, ":"), ":")
}

// Direct reports whether the chat is with one person.
func (a Address) Direct() bool { return a.Kind != Group }

// whole is the chat without the thread.
func (a Address) whole() Address {
	a.Thread = ""
	return a
}

func (a Address) space() string {
	if a.Kind == Owner {
		return memory.Owner
	}
	return a.whole().String()
}

// ParseAddress reads a conversation's id, and reports whether it is a chat's.
func ParseAddress(conversation string) (Address, bool) {
	parts := append(strings.SplitN(conversation, ":", 4), "", "", "")
	a := Address{parts[0], Kind(parts[1]), parts[2], parts[3]}
	return a, slices.Contains(config.ChannelNames(), a.Channel) && slices.Contains([]Kind{Owner, Guest, Group}, a.Kind) && a.ID != ""
}

// IsChat reports whether a conversation is a chat's, so that a post for it can be delivered.
func IsChat(conversation string) bool {
	_, ok := ParseAddress(conversation)
	return ok
}

// OwnerChat returns the conversation of the owner's main chat, or "" if they have none.
func OwnerChat(settings *config.Settings) string {
	for _, name := range append([]string{settings.Channels.Main}, config.ChannelNames()...) {
		if channel := settings.Channels.Named(name); channel.Enabled && channel.Owner != "" {
			return Address{Channel: name, Kind: Owner, ID: plainID(channel.Owner)}.String()
		}
	}
	return ""
}

// plainID drops what people write around an id, as in "+44 7700 900123".
func plainID(id config.ID) string {
	return strings.TrimPrefix(strings.Join(strings.Fields(string(id)), ""), "+")
}

func listed(ids []config.ID, id string) bool {
	return slices.ContainsFunc(ids, func(entry config.ID) bool { return entry == "*" || plainID(entry) == id })
}
