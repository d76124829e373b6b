// Command weft-whatsapp holds Weft's linked WhatsApp device. Weft starts it in
// the folder that keeps the device's keys, with a proxy in HTTPS_PROXY.
//
// It is free software under the GNU General Public License, version 3: see LICENSE.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/mdp/qrterminal/v3"
	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/store/sqlstore"
	"go.mau.fi/whatsmeow/types/events"
	_ "modernc.org/sqlite"

	"example.com/weft-whatsapp/internal/bridge"
)

func main() {
	if len(os.Args) != 2 || os.Args[1] != "serve" && os.Args[1] != "link" {
		fmt.Fprintln(os.Stderr, "Weft starts this program by itself. Run `weft pair whatsapp`.")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, verb string) error {
	db, err := sql.Open("sqlite", "file:device.db?_pragma=foreign_keys(1)&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	if err != nil {
		return err
	}
	defer db.Close()
	devices := sqlstore.NewWithDB(db, "sqlite3", nil)
	if err := devices.Upgrade(ctx); err != nil {
		return err
	}
	device, err := devices.GetFirstDevice(ctx)
	if err != nil {
		return err
	}
	store.SetOSInfo("Weft", [3]uint32{1, 0, 0})
	client := whatsmeow.NewClient(device, nil)
	// A message is acknowledged once Weft has stored it. Until then it is kept decrypted, as it cannot be decrypted twice.
	client.SynchronousAck, client.EnableDecryptedEventBuffer = true, true
	client.ManualHistorySyncDownload = true // the account's past is none of Weft's business
	switch {
	case verb == "link" && device.ID != nil:
		fmt.Printf("+%s is linked already.\n", device.ID.User)
		return nil
	case verb == "link":
		return link(ctx, client)
	case device.ID == nil:
		return errors.New("no phone is linked; run `weft pair whatsapp`")
	}
	client.EnableAutoReconnect = false // Weft does that, and so knows the truth about the connection
	b := bridge.New(client, device, os.Stdout)
	client.AddEventHandlerWithSuccessStatus(b.Handle)
	if err := client.ConnectContext(ctx); err != nil {
		return err
	}
	defer client.Disconnect()
	return b.Serve(ctx, os.Stdin)
}

func link(ctx context.Context, client *whatsmeow.Client) error {
	connected := make(chan struct{}, 1)
	client.AddEventHandlerWithSuccessStatus(func(event any) bool {
		if _, ok := event.(*events.Connected); ok && len(connected) == 0 {
			connected <- struct{}{}
		}
		_, isMessage := event.(*events.Message)
		return !isMessage // it is left for the server
	})
	codes, err := client.GetQRChannel(ctx)
	if err == nil {
		err = client.ConnectContext(ctx)
	}
	if err != nil {
		return err
	}
	defer client.Disconnect()
	for item := range codes {
		switch item.Event {
		case whatsmeow.QRChannelEventCode:
			fmt.Println("On the phone, open WhatsApp, then Linked devices, then Link a device, and scan this:")
			qrterminal.GenerateHalfBlock(item.Code, qrterminal.L, os.Stdout)
		case whatsmeow.QRChannelSuccess.Event:
			select { // the phone counts the device as linked once it has logged in
			case <-connected:
				fmt.Printf("Linked to +%s.\n", client.Store.GetJID().User)
				return nil
			case <-time.After(time.Minute):
				return errors.New("the code was scanned, but the device could not log in")
			}
		case whatsmeow.QRChannelEventPasskeyRequest:
			return errors.New("this account asks for a passkey to link a device, which Weft cannot give")
		default:
			return errors.Join(fmt.Errorf("no phone was linked (%s)", item.Event), item.Error)
		}
	}
	return errors.New("no phone was linked")
}
