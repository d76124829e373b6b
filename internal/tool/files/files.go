// Package files gives the model read_file, write_file, edit_file and list_dir.
// They touch the disk only through the os.Root that the gate grants.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/tool"
)

// Tools returns the file tools.
func Tools() []tool.Tool {
	return []tool.Tool{
		tool.New(tool.Manifest{
			Name: "read_file", Description: "Read a text file or view an image. Paths start at the workspace.",
			Needs: tool.ReadFiles, ReadOnly: true, Outside: true,
		}, planRead),
		tool.New(tool.Manifest{
			Name: "write_file", Description: "Create or overwrite a file.", Needs: tool.WriteFiles,
		}, planWrite),
		tool.New(tool.Manifest{
			Name: "edit_file", Description: "Replace the one place in a file that matches old_text.", Needs: tool.WriteFiles,
		}, planEdit),
		tool.New(tool.Manifest{
			Name: "list_dir", Description: "List a folder.", Needs: tool.ReadFiles, ReadOnly: true, Outside: true,
		}, planList),
	}
}

var errNoPath = errors.New("the path is empty")

// open opens a plain file. A pipe or a device could block the turn for ever.
func open(grant tool.Grant, path string) (*os.File, int64, error) {
	info, err := grant.Root.Stat(grant.Name)
	if err == nil {
		err = disk.Plain(info)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s does not exist", path)
	}
	if err != nil {
		return nil, 0, err
	}
	file, err := grant.Root.Open(grant.Name)
	return file, info.Size(), err
}
