package cwsim

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var mathToken = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[A-Za-z_]\w*|[\d.]+(?:[eE][-+]?\d+)?|[<>=!]=|&&|\|\||\S`)

// cursor walks through tokens.
type cursor struct{ rest []string }

func (c *cursor) peek() string {
	if len(c.rest) == 0 {
		return ""
	}
	return c.rest[0]
}

func (c *cursor) next() string {
	token := c.peek()
	c.rest = c.rest[min(1, len(c.rest)):]
	return token
}

// take moves past the next token if it is this one, in any letter case.
func (c *cursor) take(token string) bool {
	if !strings.EqualFold(c.peek(), token) {
		return false
	}
	c.next()
	return true
}

var escaped = regexp.MustCompile(`\\(.)`)

func quoted(token string) bool { return len(token) > 1 && (token[0] == '\'' || token[0] == '"') }

func unquote(token string) string {
	if !quoted(token) {
		return token
	}
	return escaped.ReplaceAllString(token[1:len(token)-1], "$1")
}

// value is a scalar, a string or keyword, one time series, or an array of them.
type value struct {
	scalar *float64
	text   string
	lines  []line
	array  bool
}

func number(x float64) value { return value{scalar: &x} }

// interpreter evaluates metric math as it parses it.
type interpreter struct {
	cursor
	*evaluation
	account string
	period  int64
	// dropped is true once a point was not a number.
	dropped bool
}

func (e *evaluation) compute(q dataQuery, account string, o *outcome) (err error) {
	in := &interpreter{cursor: cursor{mathToken.FindAllString(q.Expression, -1)}, evaluation: e, account: account, period: q.Period}
	if in.take("SELECT") {
		o.value, err = in.insightsQuery()
	} else {
		o.value, err = in.binary(0)
	}
	if err == nil && (in.peek() != "" || o.text != "") {
		err = fmt.Errorf("invalid syntax near %q", in.peek())
	}
	if in.dropped {
		o.status, o.messages = "PartialData", []message{{"ArithmeticError", "Datapoints that are not numbers have been dropped"}}
	}
	return err
}

// precedence lists the operators, the loosest first.
var precedence = [][]string{{"OR", "||"}, {"AND", "&&"}, {"==", "!=", "<", "<=", ">", ">="}, {"+", "-"}, {"*", "/"}, {"^"}}

func (in *interpreter) binary(level int) (value, error) {
	if level == len(precedence) {
		return in.operand()
	}
	left, err := in.binary(level + 1)
	for err == nil && slices.Contains(precedence[level], in.peek()) {
		operator := in.next()
		var right value
		if right, err = in.binary(level + 1); err == nil {
			left, err = in.combine(operator, left, right)
		}
	}
	return left, err
}

func (in *interpreter) operand() (value, error) {
	token := in.next()
	if x, err := strconv.ParseFloat(token, 64); err == nil && token[0] <= '9' {
		return number(x), nil
	}
	switch {
	case quoted(token), token == "REPEAT":
		return value{text: token}, nil
	case token == "-":
		v, err := in.operand()
		if err != nil {
			return v, err
		}
		return in.combine("*", v, number(-1))
	case token == "(":
		inner, err := in.list(")")
		if err != nil || len(inner) != 1 {
			return value{}, errors.Join(err, errors.New("invalid syntax in parentheses"))
		}
		return inner[0], nil
	case token == "[":
		items, err := in.list("]")
		all := value{array: true}
		for _, item := range items {
			all.lines = append(all.lines, item.lines...)
		}
		return all, err
	case in.take("("):
		args, err := in.list(")")
		if err != nil {
			return value{}, err
		}
		return in.function(token, args)
	}
	i := slices.IndexFunc(in.queries, func(q dataQuery) bool { return q.ID == token })
	if i < 0 {
		return value{}, fmt.Errorf("unrecognized metric id or invalid syntax: %q", token)
	}
	o, err := in.evaluate(in.queries[i])
	if err != nil {
		return value{}, err
	}
	return o.value, nil
}

func (in *interpreter) list(closing string) (items []value, _ error) {
	for !in.take(closing) {
		if len(items) > 0 && !in.take(",") {
			return nil, fmt.Errorf("invalid syntax: expected %s", closing)
		}
		item, err := in.binary(0)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// combine applies an operator at each time that either side has. The other side counts as 0.
func (in *interpreter) combine(operator string, left, right value) (value, error) {
	switch {
	case left.text != "" || right.text != "" || (left.array && right.array):
		return value{}, fmt.Errorf("unsupported operand types for %s", operator)
	case left.scalar != nil && right.scalar != nil:
		return number(apply(operator, *left.scalar, *right.scalar)), nil
	}
	shape := left
	if right.array || left.scalar != nil {
		shape = right
	}
	result := value{array: shape.array}
	for i, l := range shape.lines {
		l.points = points{}
		if !shape.array {
			l.label = ""
		}
		for _, side := range []value{left, right} {
			for at := range side.line(i).points {
				if x := apply(operator, left.at(i, at), right.at(i, at)); math.IsNaN(x) || math.IsInf(x, 0) {
					in.dropped = true
				} else {
					l.points[at] = x
				}
			}
		}
		result.lines = append(result.lines, l)
	}
	return result, nil
}

// line returns an array's i-th series, or the only one.
func (v value) line(i int) line {
	if len(v.lines) == 0 {
		return line{}
	}
	return v.lines[min(i, len(v.lines)-1)]
}

func (v value) at(i int, at int64) float64 {
	if v.scalar != nil {
		return *v.scalar
	}
	return v.line(i).points[at]
}

func apply(operator string, a, b float64) float64 {
	switch operator {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "/":
		return a / b
	case "^":
		return math.Pow(a, b)
	}
	if map[string]bool{
		"==": a == b, "!=": a != b, "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b,
		"AND": a != 0 && b != 0, "&&": a != 0 && b != 0, "OR": a != 0 || b != 0, "||": a != 0 || b != 0,
	}[operator] {
		return 1
	}
	return 0
}
