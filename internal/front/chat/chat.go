// Package chat is what Telegram, Slack, Discord and WhatsApp share.
package chat
