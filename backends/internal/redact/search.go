package redact

import (
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// A secret below minSubstring bytes counts only as a whole word, or it would garble ordinary text.
	minSubstring = 6
	// A secret above prefixLength bytes is also known by that many, since servers cut long ones short.
	// All the rest of the word is then hidden. If only the matching part were, whoever can make the
	// server echo their text could guess the secret byte by byte.
	prefixLength = 12
)

var escapeSequence = regexp.MustCompile(`%[0-9A-Fa-f]{2}|\\+u[0-9A-Fa-f]{4}|\\+|&#?\w+;`)

// secret is a credential, and the folded forms in which it is searched for.
type secret struct{ text, asSent, unescaped string }

func newSecret(text string) secret {
	return secret{text: text, asSent: fold(text), unescaped: fold(unescape(text))}
}

// withoutSecrets replaces the secrets in text, however they are escaped. The text keeps its own
// escapes unless it holds a secret.
func withoutSecrets(text string, secrets []secret) string {
	forms := make([]string, 0, 2*len(secrets))
	for _, s := range secrets {
		forms = append(forms, s.asSent, s.unescaped)
	}
	forms = slices.Compact(forms)
	plain := unescape(text)
	if hidden := hide(plain, forms); hidden != plain {
		text = hidden
	}
	return hide(text, forms)
}

// unescape undoes the escapes of URLs, JSON and HTML, within each other too.
func unescape(text string) string {
	const deepest = 4
	for range deepest {
		text = escapeSequence.ReplaceAllStringFunc(text, func(sequence string) string {
			switch sequence[0] {
			case '%':
				plain, _ := url.PathUnescape(sequence)
				return plain
			case '&':
				return html.UnescapeString(sequence)
			}
			// Backslashes alone give "".
			plain, _ := strconv.Unquote(`"\` + strings.TrimLeft(sequence, `\`) + `"`)
			return plain
		})
	}
	return text
}

// hide takes folded secrets. It marks every match before it replaces any, since they may overlap.
func hide(text string, secrets []string) string {
	folded, marked := fold(text), make([]bool, len(text))
	for _, secret := range secrets {
		prefix := secret[:min(len(secret), prefixLength)]
		for start := 0; prefix != ""; start++ {
			i := strings.Index(folded[start:], prefix)
			if i < 0 {
				break
			}
			start += i
			end := start + len(secret)
			if !strings.HasPrefix(folded[start:], secret) {
				end = wordEnd(text, start+len(prefix))
			} else if len(secret) < minSubstring && (isAlphanumeric(folded, start-1) || isAlphanumeric(folded, end)) {
				continue
			}
			for at := start; at < end; at++ {
				marked[at] = true
			}
			start = end - 1
		}
	}
	if !slices.Contains(marked, true) {
		return text
	}
	var shown strings.Builder
	for i := range len(text) {
		if !marked[i] {
			shown.WriteByte(text[i])
		} else if i == 0 || !marked[i-1] {
			shown.WriteString(omitted)
		}
	}
	return shown.String()
}

// fold makes texts equal that differ in letter case, or in a form's + for a space. It keeps the length.
func fold(text string) string {
	folded := []byte(text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		} else if c == '+' {
			folded[i] = ' '
		}
	}
	return string(folded)
}

func wordEnd(text string, from int) int {
	if i := strings.IndexAny(text[from:], " \t\r\n"); i >= 0 {
		return from + i
	}
	return len(text)
}

func isAlphanumeric(folded string, i int) bool {
	return i >= 0 && i < len(folded) && ('a' <= folded[i] && folded[i] <= 'z' || '0' <= folded[i] && folded[i] <= '9')
}
