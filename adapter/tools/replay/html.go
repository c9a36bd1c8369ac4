package replay

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"

	"github.com/plumbline/plumbline/adapter/internal/plot"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
)

// WriteHTML writes one page that loads nothing else, and whose content policy allows only its own style.
func (r *Report) WriteHTML(out io.Writer) error {
	style := pageCSS + plot.CSS
	hash := sha256.Sum256([]byte(style))
	var titles []string
	for _, hpa := range r.hpas {
		titles = append(titles, hpa.Namespace+"/"+hpa.Name)
	}
	return template.Must(template.New("page").Parse(pageHTML)).Execute(out, struct {
		Heading, Caveat, StyleHash string
		Style                      template.CSS
		Titles                     []string
		Views                      func(func(int, view) bool)
	}{
		Heading: r.heading(), Caveat: caveat, Titles: titles,
		Style: template.CSS(style), StyleHash: base64.StdEncoding.EncodeToString(hash[:]),
		// The charts of one HPA at a time are enough to keep in memory.
		Views: func(yield func(int, view) bool) {
			for i, hpa := range r.hpas {
				if !yield(i, hpa.view()) {
					return
				}
			}
		},
	})
}
