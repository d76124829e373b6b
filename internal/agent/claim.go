package agent

import (
	"slices"
	"strings"
)

// claimsAction reports whether a short answer says that something was done, or
// is being done. Models say so without calling a tool. It knows English only.
func claimsAction(answer string) bool {
	if len(answer) > 300 {
		return false
	}
	deeds := strings.Fields("set scheduled created written sent deleted removed updated added moved renamed booked cancelled")
	answer = strings.ReplaceAll(strings.ToLower(answer), "’", "'")
	for clause := range strings.FieldsFuncSeq(answer, func(r rune) bool { return strings.ContainsRune(".,!:;—\n", r) }) {
		clause = strings.Join(strings.Fields(clause), " ")
		if slices.Contains([]string{"done", "all done", "on it", "i'm on it", "all set"}, clause) || strings.HasPrefix(clause, "i'll remind you") {
			return true
		}
		for _, subject := range []string{"i've ", "i have ", "reminder ", "alarm ", "file ", "message ", "email "} {
			rest, found := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(clause, "the "), "your "), subject)
			if verb, _, _ := strings.Cut(strings.TrimPrefix(rest, "has been "), " "); found && slices.Contains(deeds, verb) {
				return true
			}
		}
	}
	return false
}
