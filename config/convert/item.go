package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
	"github.com/plumbline/plumbline/config/manifest"
)

// item is one object of an input, with its namespace filled in. It has no root if the input is unreadable.
type item struct {
	manifest.Object
	input *Input
	// done is true once it needs no more work.
	done    bool
	remarks []Remark
}

func (c *converter) split(input *Input) []*item {
	objects, unreadable := manifest.Objects(input.Name, input.Data)
	if len(objects) == 0 {
		it := &item{Object: manifest.Object{Origin: input.Name}, done: true}
		if it.report(true, unreadable); unreadable == nil {
			it.Note("it is empty")
		}
		return []*item{it}
	}
	items := make([]*item, len(objects))
	for i, object := range objects {
		object.Namespace = cmp.Or(object.Namespace, c.Namespace, "default")
		items[i] = &item{Object: object, input: input}
		// Objects joined without --- between them show as duplicate keys, and must not be cut to the first.
		if _, problems := strictyaml.Pairs(object.Root); len(problems) > 0 {
			items[i].report(true, config.ProblemsIn(input.Name, problems[0]))
			items[i].done = true
		}
	}
	return items
}

// Lose names something of the item that is not carried over.
func (it *item) Lose(format string, args ...any) { it.remark(true, format, args...) }

// Note says anything else that there is to know about the item.
func (it *item) Note(format string, args ...any) { it.remark(false, format, args...) }

func (it *item) remark(lost bool, format string, args ...any) {
	place := it.Origin
	if it.Root != nil {
		place += ":" + strconv.Itoa(it.Root.Line)
	}
	if it.Kind != "" {
		place += ": " + it.Kind + " " + it.Name
	}
	it.report(lost, []config.Problem{{Source: place, Message: fmt.Sprintf(format, args...)}})
}

// report makes remarks that have their own places.
func (it *item) report(lost bool, problems []config.Problem) {
	for _, problem := range problems {
		remark := Remark{message.Clip(problem.Source, 400), message.Clip(problem.Message, backends.MaxMessage), lost}
		if !slices.Contains(it.remarks, remark) {
			it.remarks = append(it.remarks, remark)
		}
	}
}
