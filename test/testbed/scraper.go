package testbed

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// scrapeInterval is how often a Scraper scrapes its targets and evaluates its
// rules. It is also the timeout of a scrape, which a busy machine must meet.
const scrapeInterval = 2 * time.Second

const scraperConfig = prometheusConfig + `global: {scrape_interval: %[1]s, evaluation_interval: %[1]s}
rule_files: [rules.yml]
scrape_configs:
  - {job_name: testbed, http_sd_configs: [{url: %[2]q, refresh_interval: %[1]s}]}
`

// One shard keeps the samples in order.
const remoteWriteConfig = `remote_write:
  - {url: %q, queue_config: {max_shards: 1, batch_send_deadline: 250ms}, metadata_config: {send: false}}
`

// ScraperOptions are all optional.
type ScraperOptions struct {
	// Rules is the text of a rule file.
	Rules string
	// RemoteWrite is sent all that the scraper stores.
	RemoteWrite *Relay
}

// Scraper is a Prometheus that scrapes exporters. It takes five to ten seconds
// to notice a change of its targets, and as long to find them after a start.
type Scraper struct {
	*TSDB
	dataDir string

	mu      sync.Mutex
	targets map[*Exporter]map[string]string
}

// PrepareScraper returns a Scraper that has its URL, but is not started.
func (b *Bed) PrepareScraper(options ScraperOptions) (*Scraper, error) {
	dir, address, err := b.home("prometheus")
	if err != nil {
		return nil, err
	}
	s := &Scraper{dataDir: filepath.Join(dir, "data"), targets: map[*Exporter]map[string]string{}}
	discovery := httptest.NewServer(http.HandlerFunc(s.listTargets))
	b.onClose(discovery.Close)

	config := fmt.Sprintf(scraperConfig, scrapeInterval, discovery.URL)
	if options.RemoteWrite != nil {
		config += fmt.Sprintf(remoteWriteConfig, options.RemoteWrite.url)
	}
	if err := os.WriteFile(filepath.Join(dir, "rules.yml"), []byte(options.Rules), 0o600); err != nil {
		return nil, err
	}
	s.TSDB, err = b.preparePrometheus(dir, address, config)
	return s, err
}

func (s *Scraper) listTargets(w http.ResponseWriter, _ *http.Request) {
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	groups := []group{}
	for exporter, labels := range s.targets {
		groups = append(groups, group{[]string{exporter.Instance()}, labels})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(groups) // Prometheus asks again
}

// Discover adds an exporter to service discovery, with its target's labels.
func (s *Scraper) Discover(exporter *Exporter, labels map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.targets[exporter] = labels
}

// Forget takes an exporter out of service discovery.
func (s *Scraper) Forget(exporter *Exporter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.targets, exporter)
}

// EraseStorage deletes the data of a stopped Scraper, as losing an emptyDir does.
func (s *Scraper) EraseStorage() error { return os.RemoveAll(s.dataDir) }
