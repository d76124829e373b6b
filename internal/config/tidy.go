package config

import (
	"os"
	"reflect"
	"time"

	"example.com/weft/internal/disk"
)

// DropUnknown removes from config.json the keys that are no settings, and
// nothing else. It first copies the file, and returns the change as a diff.
func DropUnknown(home Home) (diff []string, err error) {
	err = disk.Update(home.Config(), home.EditLock(), func(data []byte) ([]byte, error) {
		root, err := parse(data)
		d := decoder{drop: true}
		if err == nil {
			err = d.decode(root, reflect.ValueOf(Defaults()).Elem(), "", "")
		}
		if err != nil {
			return nil, broken(home, err)
		}
		if len(d.dropped) == 0 {
			return data, nil
		}
		backup := home.Config() + time.Now().Format(".20060102-150405.bak")
		diff = append([]string{"--- " + backup, "+++ " + home.Config()}, d.dropped...)
		root.Format()
		return root.Pack(), os.WriteFile(backup, data, 0o600)
	})
	return diff, err
}
