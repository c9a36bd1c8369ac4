package main

import (
	"fmt"
	"io"
	"os"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/config/manifest"
)

// readInput reads a file of manifests, or standard input if path is "-". The name is for messages.
func readInput(path string, stdin io.Reader) (name string, data []byte, err error) {
	name, from := "standard input", stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", nil, err
		}
		defer file.Close()
		name, from = path, file
	}
	// One byte past the limit is enough for the parser to refuse it.
	data, err = io.ReadAll(io.LimitReader(from, int64(manifest.Limits.Bytes)+1))
	return name, data, err
}

// readHPAs returns the HPAs in the files of -f. A file that has none is an error.
func readHPAs(paths []string, stdin io.Reader) ([]*autoscaler.HPA, error) {
	var all []*autoscaler.HPA
	for _, path := range paths {
		name, data, err := readInput(path, stdin)
		if err != nil {
			return nil, err
		}
		hpas, err := manifest.HPAs(name, data)
		if err != nil {
			return nil, err
		}
		if len(hpas) == 0 {
			return nil, fmt.Errorf("%s has no HorizontalPodAutoscaler; plumbline convert makes one of a ScaledObject", name)
		}
		all = append(all, hpas...)
	}
	return all, nil
}
