package testbed

import (
	"context"
	"net/http"
	"strconv"
)

// Moto is a running moto, an independent imitation of AWS. It keeps its data
// in memory, so a restart empties it. It speaks CloudWatch's JSON and Query
// protocols, but not the SDK's default, CBOR.
type Moto struct {
	*Process
	// URL is the endpoint of every AWS service.
	URL string
}

// Moto starts the moto_server on PATH.
func (b *Bed) Moto(ctx context.Context) (*Moto, error) {
	port, err := b.FreePort()
	if err != nil {
		return nil, err
	}
	m := &Moto{URL: "http://" + loopback(port)}
	m.Process, err = b.Run(ctx, Command{
		Program: "moto_server",
		Args:    []string{"--host=127.0.0.1", "--port=" + strconv.Itoa(port)},
		Ready:   answersOK(http.DefaultClient, m.URL+"/moto-api/data.json"),
	})
	return m, err
}
