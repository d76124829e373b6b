package config

import "encoding/json"

// Channels holds the chat services.
type Channels struct {
	Telegram Channel `json:"telegram"`
	Slack    Channel `json:"slack"`
	Discord  Channel `json:"discord"`
	WhatsApp Channel `json:"whatsapp"`
	// Main is the channel on which Weft writes to the owner first. By default it is the first that has an owner.
	Main string `json:"main,omitempty" oneof:"telegram slack discord whatsapp"`
	// Transcription is the model that turns voice notes into text.
	Transcription string `json:"transcription,omitempty" is:"model"`
}

// Channel says who is answered on one chat service.
type Channel struct {
	Enabled bool `json:"enabled"`
	// Owner is the owner's id there, and AllowFrom the guests', or "*" for anyone.
	Owner     ID   `json:"owner,omitempty"`
	AllowFrom []ID `json:"allowFrom,omitempty"`
	// GroupPolicy says what is answered in groups: what mentions the bot,
	// everything, or everything in the groups of GroupAllowFrom.
	GroupPolicy    string `json:"groupPolicy" oneof:"mention open allowlist"`
	GroupAllowFrom []ID   `json:"groupAllowFrom,omitempty"`
	// Streaming shows an answer while it is written.
	Streaming bool   `json:"streaming"`
	APIURL    string `json:"apiUrl,omitempty" is:"url"`
}

// An ID names a person or a group on a chat service. A number needs no quotes.
type ID string

// UnmarshalJSON implements json.Unmarshaler.
func (id *ID) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*id = ID(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}

// ChannelNames lists the chat services.
func ChannelNames() []string { return []string{"telegram", "slack", "discord", "whatsapp"} }

// Named returns one service's settings. An unknown one is not enabled.
func (c Channels) Named(name string) Channel {
	return map[string]Channel{"telegram": c.Telegram, "slack": c.Slack, "discord": c.Discord, "whatsapp": c.WhatsApp}[name]
}

func defaultChannels() Channels {
	bot := Channel{GroupPolicy: "mention", Streaming: true}
	// On WhatsApp a mention is usually meant for the person whose number it is.
	return Channels{Telegram: bot, Slack: bot, Discord: bot, WhatsApp: Channel{GroupPolicy: "allowlist"}}
}
