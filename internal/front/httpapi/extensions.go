package httpapi

import (
	"example.com/weft/internal/skill"
	"example.com/weft/internal/tool/mcp"
)

// extensionRoutes only list: installing and enabling widen access, and are done at the machine's terminal.
func (s *server) extensionRoutes() []route {
	return []route{
		on("GET /v1/skills", "List the skills, and what each lacks", func(request, none) ([]skill.Skill, error) { return s.Skills.List(), nil }),
		on("GET /v1/extensions", "List the MCP servers and their tools, starting none", func(request, none) ([]mcp.Status, error) {
			return s.Extensions.List(), nil
		}),
	}
}
