package convert

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// release is the one release of prometheus-adapter's chart that a conversion may hold.
type release struct {
	prometheusadapter.Chart
	item *item
}

// claimCharts takes an item that holds the chart's values, and reports whether it does.
func (c *converter) claimCharts(it *item) bool {
	charts := prometheusadapter.Charts(it.Object)
	for _, chart := range charts {
		switch {
		case chart.Values == nil:
			it.report(true, chart.Problems)
		case c.release != nil:
			it.Lose("these are further values of prometheus-adapter's chart; convert each release by itself, and give layered files as the output of helm get values")
		default:
			c.release = &release{chart, it}
		}
	}
	return charts != nil
}

// chart keeps the release's rules as rules. Plumbline serves them as they are, so their patterns,
// their order and the selectors that they accept all stay.
func (c *converter) chart(r *release) {
	r.item.report(true, r.Problems)
	flags := overlay(r.Flags, c.Rules.Flags)
	if flags.URL == "" {
		r.item.report(true, r.Unaddressed)
	} else if c.Rules.Flags.URL == "" && strictyaml.Find(r.Values, "prometheus", "url") == nil {
		r.item.Note("prometheus.url is not set, so the chart's default is assumed; if it was given by --set, convert the output of helm get values")
	}
	if r.Escaped {
		r.item.Note("$${ in name.as is printed as ${; escape it again if Flux or Terraform fills variables into the output")
	}
	if rulesHavePlaceholder(r.Values) {
		r.item.Note("its rules have a template or a variable, which is printed as it is; have the same tool fill it into the output, or convert the output of helm get values")
	}
	if strictyaml.Text(r.Values, "enabled") == "false" {
		r.item.Note("enabled is false, so these values may not be those of a running adapter")
	}
	if r.Flags.RelistInterval > 0 {
		c.args = append(c.args, "--metrics-relist-interval="+backends.Duration(r.Flags.RelistInterval).String())
	}
	if r.Flags.MaxAge > 0 {
		c.args = append(c.args, "--metrics-max-age="+backends.Duration(r.Flags.MaxAge).String())
	}
	if r.Existing != "" {
		c.keepsRules, c.keepsExternalRules = true, true
		c.args = append(c.args, c.connectionArgs(r.item, flags)...)
		r.item.Note("the rules stay in the ConfigMap %s, which must be in the new release's namespace; try them with plumbline check", r.Existing)
		return
	}
	backend := config.BackendSpec{Prometheus: &prometheus.Settings{URL: unknownServer}}
	if known, err := flags.Backend(); known != nil {
		backend.Prometheus = known.Prometheus
	} else if flags.URL != "" {
		r.item.Lose("%v", err)
	}
	// As the first backend, it is that of every rule which names none.
	c.addBackend(r.item, backend)
	for _, section := range r.Sections {
		c.keepSection(r.item, section)
	}
}

// overlay adds the command's flags to the chart's, so that another address does not drop a tenant's header.
func overlay(chart, given prometheusadapter.Flags) prometheusadapter.Flags {
	if given.URL == "" {
		return chart
	}
	return prometheusadapter.Flags{
		URL: given.URL, Verb: cmp.Or(strings.TrimPrefix(given.Verb, http.MethodGet), chart.Verb), Headers: slices.Concat(chart.Headers, given.Headers),
		TokenFile: cmp.Or(given.TokenFile, chart.TokenFile), CAFile: cmp.Or(given.CAFile, chart.CAFile),
		ClientCertFile: cmp.Or(given.ClientCertFile, chart.ClientCertFile), ClientKeyFile: cmp.Or(given.ClientKeyFile, chart.ClientKeyFile),
		AuthInCluster: given.AuthInCluster || chart.AuthInCluster, AuthConfig: cmp.Or(given.AuthConfig, chart.AuthConfig),
	}
}

func (c *converter) keepSection(it *item, section file.Section) {
	examples, problems := prometheusadapter.Examples(section)
	it.report(true, problems)
	rules := strictyaml.Copy(section.Node)
	switch section.Key {
	case "resourceRules":
		c.document.ResourceRules = rules
	case "externalRules":
		c.document.ExternalRules, c.keepsExternalRules = append(c.document.ExternalRules, rules.Content[:len(examples)]...), true
	default:
		for i, example := range examples {
			if rule := rules.Content[i]; strictyaml.Find(rule, "reduce") == nil && mayGiveSeveral(example.Query, example.Label) {
				strictyaml.Set(rule, strictyaml.Node(config.Max), "reduce")
				it.report(false, []config.Problem{{Source: it.Origin + ":" + strconv.Itoa(rule.Line), Message: "metricsQuery " + severalSeries}})
			}
		}
		c.document.Rules, c.keepsRules = append(c.document.Rules, rules.Content[:len(examples)]...), true
	}
}

// connectionArgs are the flags that reach Prometheus, without their secrets.
func (c *converter) connectionArgs(it *item, flags prometheusadapter.Flags) []string {
	address, hadUser := redactor{it: it, backend: prometheusadapter.BackendName}.address(cmp.Or(flags.URL, unknownServer))
	if noteAddress(it, address); hadUser {
		it.Lose("the user and password in the URL are not printed; add them to --prometheus-url under extraArgs")
	}
	args := []string{"--prometheus-url=" + address}
	for _, flag := range []backends.Label{
		{Name: "verb", Value: strings.TrimPrefix(flags.Verb, http.MethodGet)}, {Name: "token-file", Value: flags.TokenFile},
		{Name: "ca-file", Value: flags.CAFile}, {Name: "auth-config", Value: flags.AuthConfig},
		{Name: "client-tls-cert-file", Value: flags.ClientCertFile}, {Name: "client-tls-key-file", Value: flags.ClientKeyFile},
	} {
		if flag.Value != "" {
			args = append(args, "--prometheus-"+flag.Name+"="+flag.Value)
		}
	}
	if flags.AuthInCluster {
		args = append(args, "--prometheus-auth-incluster")
	}
	for _, header := range flags.Headers {
		if name, _, _ := strings.Cut(header, "="); slices.Contains(plainHeaders, http.CanonicalHeaderKey(name)) {
			args = append(args, "--prometheus-header="+header)
		} else {
			it.Lose("the header %s may be a secret, and is not printed; add it as --prometheus-header under extraArgs", name)
		}
	}
	return args
}
