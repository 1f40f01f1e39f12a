package source

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// maxMasked is the largest file that is cut into tokens, which take a hundred bytes each.
const maxMasked = 4 << 20

// secretToEnd finds what may begin a secret where the tokens cannot be trusted.
var secretToEnd = regexp.MustCompile(`(?:\bsensitive\s*\(|\bdefault\s*=|"default"\s*:)(.*)`)

// MaskSecrets returns a file's text with a star for each character of the values that it
// writes out as secrets: in a call of sensitive, and as the default or value of a block that
// is sensitive. The text need not parse. Lines and columns stay as they are.
func MaskSecrets(name string, text []byte) []byte {
	if !bytes.Contains(text, []byte("sensitive")) {
		return text
	}
	hidden := make([]bool, len(text))
	hide := func(start, end int) {
		for at := start; at < end; at++ {
			hidden[at] = true
		}
	}
	reliable := strings.HasSuffix(name, ".hcl") && len(text) <= maxMasked
	if reliable {
		tokens, diags := hclsyntax.LexConfig(text, name, hcl.InitialPos)
		reliable = !diags.HasErrors()
		for _, token := range secretLiterals(tokens) {
			hide(token.Range.Start.Byte, token.Range.End.Byte)
		}
	}
	if !reliable {
		for _, match := range secretToEnd.FindAllSubmatchIndex(text, -1) {
			hide(match[2], match[3])
		}
	}
	masked := make([]byte, 0, len(text))
	for at, c := range text {
		switch {
		case !hidden[at] || c == '\n':
			masked = append(masked, c)
		case utf8.RuneStart(c):
			masked = append(masked, '*')
		}
	}
	return masked
}

func secretLiterals(tokens hclsyntax.Tokens) (literals hclsyntax.Tokens) {
	var inBlock hclsyntax.Tokens // those of the block's default or value
	depth, callDepth, inValue, blockIsSensitive := 0, 0, false, false
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOParen, hclsyntax.TokenOBrace, hclsyntax.TokenOBrack:
			depth++
			if callDepth == 0 && token.Type == hclsyntax.TokenOParen && isWord(tokens, i-1, "sensitive") {
				callDepth = depth
			}
		case hclsyntax.TokenCParen, hclsyntax.TokenCBrace, hclsyntax.TokenCBrack:
			if depth == callDepth {
				callDepth = 0
			}
			depth = max(depth-1, 0)
		case hclsyntax.TokenEqual:
			if depth == 1 {
				inValue = isWord(tokens, i-1, "default", "value")
				blockIsSensitive = blockIsSensitive || isWord(tokens, i-1, "sensitive") && !isWord(tokens, i+1, "false")
			}
		}
		if isLiteral(tokens, i) && callDepth > 0 {
			literals = append(literals, token)
		} else if isLiteral(tokens, i) && inValue {
			inBlock = append(inBlock, token)
		}
		if depth == 0 || token.Type == hclsyntax.TokenEOF {
			if blockIsSensitive {
				literals = append(literals, inBlock...)
			}
			inBlock, inValue, blockIsSensitive = nil, false, false
		}
	}
	return literals
}

func isWord(tokens hclsyntax.Tokens, i int, words ...string) bool {
	return i >= 0 && i < len(tokens) && tokens[i].Type == hclsyntax.TokenIdent && slices.Contains(words, string(tokens[i].Bytes))
}

// isLiteral takes a word on its own for a text whose quotes were forgotten.
func isLiteral(tokens hclsyntax.Tokens, i int) bool {
	switch tokens[i].Type {
	case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit, hclsyntax.TokenNumberLit:
		return true
	case hclsyntax.TokenIdent:
		joins := []hclsyntax.TokenType{hclsyntax.TokenDot, hclsyntax.TokenOParen, hclsyntax.TokenEqual}
		isPart := slices.Contains(joins, tokens[i+1].Type) || i > 0 && tokens[i-1].Type == hclsyntax.TokenDot
		return !isPart && !isWord(tokens, i, "true", "false", "null")
	}
	return false
}
