package lines

import (
	"regexp"
	"strings"
)

// sectionEdge matches what starts or ends a section in the common formats: [name], a brace
// at the end of a line, <Tag>, and the Match and Host of OpenSSH.
var sectionEdge = regexp.MustCompile(`^\s*(\[.*\]\s*([#;].*)?$|[^#;]*\{\s*(#.*)?$|\}|</?[A-Za-z][^<]*>\s*$|(?i:match|host)\s+\S+(\s+\S+)?\s*$)`)

// SpansSections reports whether lines, by their rising indexes, lie in more than one
// section. Indentation tells too, as in YAML.
func (t *Text) SpansSections(indexes []int) bool {
	if len(indexes) < 2 {
		return false
	}
	depth := indentation(t.lines[indexes[0]])
	for i, next := indexes[0], 0; next < len(indexes); i++ {
		line := t.lines[i]
		isComment := strings.IndexAny(strings.TrimSpace(line), "#;") == 0
		switch {
		case i == indexes[next]:
			next++
			if !isComment && indentation(line) != depth {
				return true
			}
		case isComment || strings.TrimSpace(line) == "":
		case sectionEdge.MatchString(line), indentation(line) < depth:
			return true
		}
	}
	return false
}

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
