//go:build e2e

package cloudwatch_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/plumbline/plumbline/test/cwsim"
)

type object = map[string]any

var (
	decoding, _ = cbor.DecOptions{DefaultMapType: reflect.TypeFor[object]()}.DecMode()
	encoding, _ = cbor.EncOptions{Time: cbor.TimeUnix, TimeTag: cbor.EncTagRequired}.EncMode()
)

// translator lets the SDK, which speaks CBOR, call a moto, which speaks JSON. The two protocols
// have the same members, and differ only in how they write a time.
type translator struct{ url string }

func (m translator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in, out any
	err := decoding.NewDecoder(r.Body).Decode(&in)
	if err == nil {
		out, err = m.call(r.Context(), path.Base(r.URL.Path), rewrite("", in, func(_ string, leaf any) any {
			if at, ok := leaf.(time.Time); ok {
				return at.Unix()
			}
			return leaf
		}))
	}
	w.Header().Set("Content-Type", "application/cbor")
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		out = object{"__type": "MotoFailure", "message": err.Error()}
	}
	_ = encoding.NewEncoder(w).Encode(rewrite("", out, func(key string, leaf any) any {
		if seconds, ok := leaf.(float64); ok && strings.HasPrefix(key, "Timestamp") {
			return time.Unix(int64(seconds), 0)
		}
		return leaf
	}))
}

func (m translator) call(ctx context.Context, operation string, in any) (out any, _ error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	request.Header.Set("X-Amz-Target", "GraniteServiceVersion20100801."+operation)
	// moto finds the service and the region in the signature, which it does not verify.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=AKIADUMMY/20000101/"+cwsim.Region+"/monitoring/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %.200s", operation, response.Status, body)
	}
	err = json.Unmarshal(body, &out)
	return out, err
}

// rewrite replaces each leaf of a document, given the key that it stands under.
func rewrite(key string, value any, replace func(key string, leaf any) any) any {
	switch value := value.(type) {
	case object:
		for key, member := range value {
			value[key] = rewrite(key, member, replace)
		}
		return value
	case []any:
		for i, item := range value {
			value[i] = rewrite(key, item, replace)
		}
		return value
	}
	return replace(key, value)
}
