package weft_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// layers lists the folders of internal from the top down. A package may import
// its own folder and those on a lower line.
var layers = [][]string{
	{"front"},
	{"migrate"},
	{"schedule"},
	{"health"},
	{"agent"},
	{"memory", "skill"},
	{"tool", "infer"},
	{"local"},
	{"sandbox", "journal"},
	{"download"},
	{"egress"},
	{"store", "secret"},
	{"event", "config"},
	{"llm", "document"},
	{"text", "disk", "testenv"},
}

// onlyIn lists what only some folders may use: a package, or the names of one that start a certain way.
var onlyIn = []struct {
	uses    []string
	folders []string
	reason  string
}{
	{
		[]string{"net.Dial", "net.Lookup", "net.Resolver", "net.DefaultResolver", "crypto/tls.Dial", "net/http.Transport", "net/http.DefaultClient",
			"net/http.DefaultTransport", "net/http.Client{}", "net/http.Get", "net/http.Head(", "net/http.Post"},
		[]string{"internal/egress"}, "connections are checked and audited",
	},
	{
		[]string{"os/exec.Command", "os/exec.Cmd", "os.StartProcess", "syscall.Exec", "syscall.ForkExec", "golang.org/x/sys/unix.Exec"},
		[]string{"internal/sandbox"}, "children start confined",
	},
	{
		[]string{"example.com/weft/internal/llm/anthropic.", "example.com/weft/internal/llm/openai.", "example.com/weft/internal/llm/ollama.", "example.com/weft/internal/llm/wire.", modelCall},
		[]string{"internal/infer", "internal/llm"}, "model calls are retried, counted and audited",
	},
}

// modelCall stands for any call of a method Generate with an llm.Model's three arguments.
const modelCall = "Model.Generate"

// testSupport is never linked into the binary. Nor is the WhatsApp module, which reaches the network through egress's proxy.
var testSupport = []string{"internal/llm/llmtest", "internal/front/chat/chattest", "internal/testenv", "whatsapp"}

func layerOf(pkg string) (folder string, layer int) {
	rest, ok := strings.CutPrefix(pkg, "internal/")
	if !ok {
		return pkg, -1
	}
	folder, _, _ = strings.Cut(rest, "/")
	return folder, slices.IndexFunc(layers, func(line []string) bool { return slices.Contains(line, folder) })
}

func inAny(pkg string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

func violations(tree fs.FS) (found []string, err error) {
	err = fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || inAny(path.Dir(name), testSupport) {
			return err
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err == nil {
			for _, violation := range slices.Concat(badImports(path.Dir(name), file), badUses(path.Dir(name), file)) {
				found = append(found, name+": "+violation)
			}
		}
		return err
	})
	return found, err
}

func badImports(pkg string, file *ast.File) (found []string) {
	folder, layer := layerOf(pkg)
	if strings.HasPrefix(pkg, "internal/") && layer < 0 {
		return []string{"give " + folder + " a place in layers"}
	}
	for _, spec := range file.Imports {
		imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "example.com/weft/")
		if other, otherLayer := layerOf(imported); ours && other != folder && otherLayer <= layer {
			found = append(found, "imports "+imported+", but imports point down")
		} else if ours && inAny(imported, testSupport) {
			found = append(found, "imports "+imported+", which is for tests")
		}
	}
	return found
}

func badUses(pkg string, file *ast.File) (found []string) {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		if imports[path.Base(imported)] = imported; spec.Name != nil {
			imports[spec.Name.Name] = imported
		}
	}
	qualified := func(expr ast.Expr) string {
		if selector, ok := expr.(*ast.SelectorExpr); ok {
			if name, ok := selector.X.(*ast.Ident); ok && imports[name.Name] != "" {
				return imports[name.Name] + "." + selector.Sel.Name
			}
		}
		return ""
	}
	ast.Inspect(file, func(node ast.Node) bool {
		var use string
		switch node := node.(type) {
		case *ast.SelectorExpr:
			use = qualified(node)
		case *ast.CompositeLit:
			use = qualified(node.Type) + "{}"
		case *ast.CallExpr:
			use = qualified(node.Fun) + "("
			if method, ok := node.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "Generate" && len(node.Args) == 3 {
				use = modelCall
			}
		}
		for _, rule := range onlyIn {
			if !inAny(pkg, rule.folders) && slices.ContainsFunc(rule.uses, func(start string) bool { return strings.HasPrefix(use, start) }) {
				found = append(found, fmt.Sprintf("uses %s, which belongs in %s so that %s", use, rule.folders[0], rule.reason))
			}
		}
		return true
	})
	return found
}

func TestArchitecture(t *testing.T) {
	found, err := violations(os.DirFS("."))
	if err != nil || len(found) > 0 {
		t.Fatal(err, "\n"+strings.Join(found, "\n"))
	}
}

func TestArchitectureCheckCatchesEachKindOfBreach(t *testing.T) {
	for _, source := range []string{
		`import _ "example.com/weft/internal/agent"`,
		`import _ "example.com/weft/internal/llm/llmtest"`,
		`import n "net"; var _ = n.Dial`,
		`import "net/http"; var _ = &http.Client{}`,
		`import "os/exec"; var _ = exec.CommandContext`,
		`import "example.com/weft/internal/llm/openai"; var _ = openai.New`,
		`func _() { model.Generate(ctx, request, nil) }`,
	} {
		found, err := violations(fstest.MapFS{"internal/memory/x.go": {Data: []byte("package x; " + source)}})
		if err != nil || len(found) == 0 {
			t.Errorf("not caught (%v): %s", err, source)
		}
	}
}
