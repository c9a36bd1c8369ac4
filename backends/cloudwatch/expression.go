package cloudwatch

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

const maxExpressionLength = 2048

// pureWords are the functions and keywords of metric math that only compute. Any other may select
// data by itself, as SEARCH, LAMBDA and DB_PERF_INSIGHTS do.
var pureWords = strings.Fields(`ABS AND ASC AVG CEIL DATAPOINT_COUNT DATE DAY DESC DIFF DIFF_TIME EPOCH FILL FIRST FLOOR
	HOUR IF LAST LINEAR LOG LOG10 MAX METRICS METRIC_COUNT MIN MINUTE MONTH NOT OR PERIOD RATE REMOVE_EMPTY REPEAT
	RUNNING_SUM SLICE SORT STDDEV SUM TIME_SERIES YEAR`)

var (
	inputID = regexp.MustCompile(`^[a-z]\w*$`)
	// lexeme matches a quoted string, a word, a number, or any other character that is not a space.
	lexeme = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[A-Za-z_]\w*|[\d.]+(?:[eE][-+]?\d+)?|\S`)
	// searchTerm matches, within the first argument of SEARCH, an exact term or a bare one.
	searchTerm = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|(?:<<[^<>]*>>|\\.|[^\s"'=(){},\\])+`)
)

// expression is metric math, a SEARCH or a Metrics Insights query. CloudWatch parses it; this
// package only needs to know its words and where its strings are.
type expression struct {
	text string
	// insights is true for a Metrics Insights query.
	insights bool
	// selects is true if it finds data by itself, beside any inputs.
	selects bool
	// additive is true if it only adds its inputs up, so that a missing one counts as 0.
	additive bool
	// hasMembers is true if its reply shows each series that it selects, and a longer window changes no value.
	hasMembers bool

	// id and sent are the expression in its call. There, an id stands for each of searches.
	id, sent string
	searches []selection
}

// token is a lexeme, and its offset in the expression.
type token struct {
	text string
	at   int
}

func (t token) quoted() bool { return len(t.text) > 1 && (t.text[0] == '\'' || t.text[0] == '"') }

// id reports whether the token names an input. Functions and keywords are in capitals.
func (t token) id() bool { return t.text[0] >= 'a' && t.text[0] <= 'z' }

func (t token) word() bool { return t.text[0] == '_' || (t.text[0] >= 'A' && t.text[0] <= 'Z') }

func (t token) number() bool { return t.text[0] == '.' || (t.text[0] >= '0' && t.text[0] <= '9') }

type tokens []token

func lex(text string) tokens {
	var ts tokens
	for _, span := range lexeme.FindAllStringIndex(text, -1) {
		ts = append(ts, token{text[span[0]:span[1]], span[0]})
	}
	return ts
}

// is reports whether the tokens from i on are these, in any letter case.
func (ts tokens) is(i int, texts ...string) bool {
	return i >= 0 && i+len(texts) <= len(ts) &&
		slices.EqualFunc(ts[i:i+len(texts)], texts, func(t token, text string) bool { return strings.EqualFold(t.text, text) })
}

// index returns where these tokens first stand, or -1.
func (ts tokens) index(texts ...string) int {
	for i := range ts {
		if ts.is(i, texts...) {
			return i
		}
	}
	return -1
}

// closing returns the index of the parenthesis that closes the one at open.
func (ts tokens) closing(open int) int {
	depth := 0
	for i := open; i < len(ts); i++ {
		switch ts[i].text {
		case "(":
			depth++
		case ")":
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return len(ts) - 1
}

// parseExpression checks the quotes, brackets and placeholders of text.
func parseExpression(text string) (*expression, error) {
	text = strings.TrimSpace(strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ").Replace(text))
	if len(text) > maxExpressionLength || !printable(text) {
		return nil, fmt.Errorf("an expression must be at most %d printable characters", maxExpressionLength)
	}
	ts := lex(text)
	if len(ts) == 0 {
		return nil, errors.New("the expression is empty")
	}
	if err := ts.check(); err != nil {
		return nil, err
	}
	e := &expression{text: text, insights: ts.is(0, "SELECT") && len(ts) > 1 && (ts[1].word() || ts[1].id())}
	e.selects = e.insights || ts.selector() != ""
	// Backwards, so that the offsets still to be used stay true.
	for i, t := range slices.Backward(ts) {
		if !t.quoted() || !strings.Contains(t.text, "<<") || !ts.is(i-2, "SEARCH", "(") {
			continue
		}
		terms, err := exactTerms(t.text)
		if err != nil {
			return nil, err
		}
		e.text = e.text[:t.at] + terms + e.text[t.at+len(t.text):]
	}
	return e, nil
}

func (ts tokens) check() error {
	var open []byte
	for i, t := range ts {
		switch {
		case t.quoted():
			if _, err := backends.Placeholders(t.text); err != nil {
				return err
			}
			if strings.Contains(t.text, `\<`) {
				return errors.New("a backslash before a placeholder would escape its value; remove it")
			}
		case t.text == "'" || t.text == `"`:
			return fmt.Errorf("the quote at character %d is never closed", t.at+1)
		case ts.is(i, "<", "<"):
			return errors.New("a placeholder may stand only inside a quoted string, or in a dimension value of an input")
		case t.text == "(":
			open = append(open, ')')
		case t.text == "[":
			open = append(open, ']')
		case t.text == ")" || t.text == "]":
			if len(open) == 0 || open[len(open)-1] != t.text[0] {
				return fmt.Errorf("the %s at character %d closes nothing", t.text, t.at+1)
			}
			open = open[:len(open)-1]
		case t.text[0] > '~' || t.text == `\` || t.text == "`":
			return fmt.Errorf("%s at character %d cannot stand outside a quoted string", message.Quote(t.text), t.at+1)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("a closing %c is missing", open[len(open)-1])
	}
	return nil
}

// exactTerms puts double quotes around each bare search term that holds a placeholder. Bare, its
// value would match parts of other names, or be read as an operator such as OR.
func exactTerms(literal string) (string, error) {
	terms := literal[1 : len(literal)-1]
	if literal[0] != '\'' || strings.Contains(searchTerm.ReplaceAllString(terms, ""), `"`) {
		return "", errors.New(`with a placeholder, write the search in single quotes and its values in double ones, as in SEARCH('QueueName="<<queue>>"', 'Sum')`)
	}
	return "'" + searchTerm.ReplaceAllStringFunc(terms, func(term string) string {
		if term[0] != '"' && strings.Contains(term, "<<") {
			return `"` + term + `"`
		}
		return term
	}) + "'", nil
}

// selector returns the first word that may select data by itself, or "".
func (ts tokens) selector() string {
	for _, t := range ts {
		if t.word() && !slices.Contains(pureWords, t.text) {
			return t.text
		}
	}
	return ""
}

// searchPeriods returns the periods that SEARCH calls give as their last argument.
func (ts tokens) searchPeriods() (periods []time.Duration) {
	for i := range ts {
		if ts.is(i, "SEARCH", "(") {
			if seconds, err := strconv.ParseInt(ts[ts.closing(i+1)-1].text, 10, 32); err == nil {
				periods = append(periods, time.Duration(seconds)*time.Second)
			}
		}
	}
	return periods
}

// namespaced reports whether <<namespace>> stands in everything that selects data.
func (e *expression) namespaced() bool {
	if e.insights {
		return usesNamespace(e.text)
	}
	ts := lex(e.text)
	for i, t := range ts {
		if ts[i:i+1].selector() != "" && !usesNamespace(e.text[t.at:ts[ts.closing(i)].at]) {
			return false
		}
	}
	return true
}

func usesNamespace(text string) bool {
	keys, _ := backends.Placeholders(text)
	return slices.Contains(keys, backends.NamespaceKey)
}

// fill returns a copy without placeholders. The nested quoting of SEARCH has no documented escape
// for every character, so a value that would need one is refused. No HPA can send such a value.
func (e *expression) fill(binding *backends.Binding) (*expression, error) {
	var unsafe string
	filled := *e
	filled.searches = slices.Clone(e.searches)
	texts := []*string{&filled.text, &filled.sent}
	for i := range filled.searches {
		texts = append(texts, &filled.searches[i].text)
	}
	for _, text := range texts {
		var err error
		if *text, err = binding.Fill(*text, func(value string) string {
			if strings.ContainsAny(value, `'"\`) || !printable(value) {
				unsafe = value
			}
			return value
		}); err != nil {
			return nil, err
		}
	}
	if unsafe != "" {
		return nil, backends.Errorf(backends.BadSelector, "use a value without quotes, backslashes or control characters",
			"%s cannot stand in a CloudWatch expression", message.Quote(unsafe))
	}
	return &filled, nil
}
