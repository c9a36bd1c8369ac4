package strictyaml

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// Unknown is the mistake of an entry whose key is none of known.
func Unknown(pair Pair, known []string) backends.Problem {
	problem, _ := guessKey(pair, known)
	return problem
}

// guessKey also returns the key that was probably meant, or else the unknown one itself.
func guessKey(pair Pair, known []string) (backends.Problem, string) {
	meant, fix := pair.Key, "the keys here are "+strings.Join(known, ", ")
	if key, _, joined := strings.Cut(pair.Key, ":"); joined {
		meant, fix = key, "put a space after the colon"
	} else if near := message.Nearest(pair.Key, known, len(known)); len(near) > 0 {
		// Swapped letters count as two edits, yet are the likeliest slip.
		swapped := slices.IndexFunc(near, func(key string) bool { return slices.Equal(letters(key), letters(pair.Key)) })
		meant = near[max(swapped, 0)]
		fix = fmt.Sprintf("did you mean %q?", meant)
	}
	return backends.Problem{Line: pair.Line, Message: "unknown key " + quoteKey(pair.Key) + "; " + fix}, meant
}

func letters(word string) []byte { return slices.Sorted(slices.Values([]byte(word))) }

// unknown reports an entry that the struct v has no field for. The mapping's entries are given.
func (d *decoder) unknown(pair Pair, given []Pair, v reflect.Value) {
	isGiven := func(key string) bool {
		return slices.ContainsFunc(given, func(p Pair) bool { return p.Key == key })
	}
	fields := Fields(v.Type())
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = field.Key
		// A key that is valid one level down is more likely badly indented than misspelled.
		if isGiven(field.Key) && hasKey(field.Type, pair.Key) {
			d.add(backends.Problem{Line: pair.Line, Message: fmt.Sprintf("unknown key %q; indent it under %q", pair.Key, field.Key)}, field.Key)
			return
		}
	}
	problem, meant := guessKey(pair, keys)
	if i := slices.Index(keys, meant); i >= 0 && !isGiven(keys[i]) {
		new(decoder).value(pair.Value, v.FieldByIndex(fields[i].Index))
	}
	d.add(problem, meant)
}

func hasKey(t reflect.Type, key string) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return key != "" && t.Kind() == reflect.Struct &&
		slices.ContainsFunc(Fields(t), func(f Field) bool { return f.Key == key })
}

// quoteKey stops at a colon or an equals sign: in "password:secret", the value has run into the key.
func quoteKey(key string) string {
	if i := strings.IndexAny(key, ":="); i >= 0 {
		key = key[:i+1] + "..."
	}
	const longest = 60
	if len(key) > longest {
		key = message.Clip(key, longest)
	}
	return strconv.Quote(key)
}
