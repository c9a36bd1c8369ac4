package prometheus

import (
	"fmt"
	"regexp/syntax"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/strutil"
)

const (
	// maxNesting bounds the depth of a query's tree, which the parser's time grows with the square of.
	maxNesting = 256
	// regexpAllowance is how much longer than its query the regular expressions may be, once their
	// repetitions are written out. Each step of one takes 40 bytes or more.
	regexpAllowance = 1000
)

// checkComplexity refuses a query that would take too much time or memory to parse. It only reads
// tokens, and leaves whatever is no PromQL to the parser.
func checkComplexity(query string) error {
	// level is the text within one pair of parentheses. In a + b + c each operator nests what is before it.
	type level struct{ operators, deepestChild int }
	levels, steps := []level{{}}, 0
	var previous, token parser.Item
	for lexer := parser.Lex(query); token.Typ != parser.EOF && token.Typ != parser.ERROR; previous = token {
		lexer.NextItem(&token)
		current := &levels[len(levels)-1]
		switch {
		case token.Typ == parser.LEFT_PAREN:
			levels = append(levels, level{})
		case token.Typ == parser.RIGHT_PAREN && len(levels) > 1:
			depth := 1 + current.operators + current.deepestChild
			levels = levels[:len(levels)-1]
			levels[len(levels)-1].deepestChild = max(levels[len(levels)-1].deepestChild, depth)
		case token.Typ == parser.STRING && (previous.Typ == parser.EQL_REGEX || previous.Typ == parser.NEQ_REGEX):
			steps += regexpSteps(token.Val)
		case token.Typ == parser.STRING && previous.Typ == parser.NEQ:
			current.operators-- // It was a matcher's.
		case token.Typ.IsOperator() && token.Typ != parser.EQL_REGEX && token.Typ != parser.NEQ_REGEX, token.Typ == parser.LEFT_BRACKET:
			current.operators++
		}
		if top := levels[len(levels)-1]; len(levels)-1+top.operators+top.deepestChild > maxNesting {
			return fmt.Errorf("the query is nested deeper than the limit of %d levels, where each operator of a chain such as a + b + c is one; move part of it into a recording rule", maxNesting)
		}
		if steps > len(query)+regexpAllowance {
			return fmt.Errorf("with their repetitions and classes written out, the query's regular expressions add more than %d characters; write + or * in place of a large count such as {1,500}", regexpAllowance)
		}
	}
	return nil
}

// regexpSteps is about the size of the program that a quoted regular expression compiles to.
func regexpSteps(quoted string) int {
	text, err := strutil.Unquote(quoted)
	if err != nil {
		return 0
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return 0
	}
	return stepsOf(parsed)
}

func stepsOf(re *syntax.Regexp) int {
	const runesPerStep = 10
	steps := 0
	switch re.Op {
	case syntax.OpLiteral:
		steps = len(re.Rune)
	case syntax.OpCharClass:
		steps = 1 + len(re.Rune)/runesPerStep
	}
	for _, sub := range re.Sub {
		steps += stepsOf(sub)
	}
	if re.Op == syntax.OpRepeat {
		return max(steps, 1) * max(re.Min, re.Max, 1)
	}
	return max(steps, 1)
}
