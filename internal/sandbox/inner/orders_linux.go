package inner

// Variable is set in a process that is to confine itself. Its descriptor 3 is
// a socket to Weft, and 4 a Landlock ruleset.
const Variable = "WEFT_CONFINE"

// MountsRefused is the report of a process that may not mount.
const MountsRefused = "mounts refused"

// Orders say how a process confines itself, and what it then becomes.
type Orders struct {
	// Filter is a seccomp program.
	Filter       string
	Mounts       []Mount
	Dir, Program string
	Args, Env    []string
}

// A Mount is one step of changing the process's view of the files.
type Mount struct {
	Kind byte
	Path string
}

// The kinds of Mount.
const (
	Pin     = 'p' // mount a folder on itself
	Hold    = 'h' // keep a folder at hand that is about to be covered
	Cover   = 'c' // put an empty folder or file over a path
	Restore = 'r' // show a held folder again
	Freeze  = 'f' // make a folder that is shown again read-only
	Seal    = 's' // make a cover read-only
)

// Encode writes each value as a letter, its length and its bytes.
func (o Orders) Encode() (data []byte) {
	add := func(kind byte, values ...string) {
		for _, v := range values {
			data = append(append(data, kind, byte(len(v)), byte(len(v)>>8), byte(len(v)>>16), byte(len(v)>>24)), v...)
		}
	}
	for _, m := range o.Mounts {
		add(m.Kind, m.Path)
	}
	add('F', o.Filter)
	add('D', o.Dir)
	add('A', o.Args...)
	add('E', o.Env...)
	add('P', o.Program) // last, so that orders cut short start nothing
	return data
}

func decode(data []byte) (o Orders) {
	for len(data) > 0 {
		end := 5 + (int(data[1]) | int(data[2])<<8 | int(data[3])<<16 | int(data[4])<<24)
		switch value := string(data[5:end]); data[0] {
		case 'F':
			o.Filter = value
		case 'D':
			o.Dir = value
		case 'A':
			o.Args = append(o.Args, value)
		case 'E':
			o.Env = append(o.Env, value)
		case 'P':
			o.Program = value
		default:
			o.Mounts = append(o.Mounts, Mount{data[0], value})
		}
		data = data[end:]
	}
	return o
}
