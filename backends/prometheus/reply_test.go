package prometheus

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/backends"
)

const wholeReply = `{"status":"success","data":{"resultType":"vector","result":[{"metric":{"b":"\"\u00e9","a":"1"},"value":[1.5,"2e3"]},` +
	`{"metric":{},"histogram":[1,{"count":"1"}]}],"stats":{"samples":[1]}},"warnings":["late"],"isPartial":false}`

func decodeQuery(body []byte) ([]row, remarks, error) {
	var result queryResult
	said, err := newClient(&Settings{URL: "http://prometheus"}, backends.Env{}).decodeReply(body, dataReader{result.read, result.finish}, false)
	return result.rows, said, err
}

func vectorOf(items string) string {
	return `{"status":"success","data":{"resultType":"vector","result":[` + strings.TrimSuffix(items, ",") + `]}}`
}

func TestDecodingAReply(t *testing.T) {
	const series, probe = `{"metric":{},"value":[1,"1"]},`, `{"metric":{"` + probeLabel + `":"1"},"value":[1,"1"]},`
	tests := []struct{ name, body, want string }{
		{"labels, escapes, a histogram and a warning", wholeReply, `2 rows, first {b="\"é", a="1"} 2000 at 1.5, the server warns: late`},
		{"keys in any order, with spaces and nulls",
			` { "warnings": null, "isPartial": null, "data": { "result": [ { "histogram": null, "value": [ 1 , "NaN" ], "metric": null } ], "resultType": "vector" }, "status": "success" }` + "\n",
			"1 rows, first {} NaN at 1,"},
		{"a null result", `{"status":"success","data":{"resultType":"vector","result":null}}`, "0 rows"},
		{"a scalar", `{"status":"success","data":{"result":[1,"7"],"resultType":"scalar"}}`, "1 rows, first {} 7 at 1,"},
		{"a range", `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},"values":[[1,"1"]]}]}}`, "BadQuery: the result is a range"},
		{"a string", `{"status":"success","data":{"resultType":"string","result":[1,"7"]}}`, "BadQuery: the result is a range or a string"},
		{"an error beside data", `{"data":{"resultType":"vector","result":[]},"status":"error","errorType":"bad_data","error":"no"}`, "BadQuery"},
		{"a value that is no number", vectorOf(`{"metric":{},"value":[1,"many"]}`), "BackendUnavailable"},
		{"a value without its time", vectorOf(`{"metric":{},"value":["1"]}`), "BackendUnavailable"},
		{"a number among the series", vectorOf(series + "1"), "BackendUnavailable"},
		{"two replies in one", vectorOf(series) + vectorOf(series), "BackendUnavailable"},
		{"the most series, with their probes", vectorOf(strings.Repeat(series+probe+probe+probe, backends.MaxSeries)), "80000 rows"},
		{"one series more, whatever follows it", vectorOf(strings.Repeat(series, backends.MaxSeries+1) + "unread"), "more than 20000 series"},
		{"probes without end", vectorOf(strings.Repeat(probe, maxProbeRows+1)), "more than 20000 series"},
		{"labels without end", vectorOf(`{"metric":{` + strings.Repeat(`"":"",`, maxLabels) + `"a":"b"},"value":[1,"1"]}`), "more than 2000000 labels"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			rows, said, err := decodeQuery([]byte(tt.body))
			got := fmt.Sprint(len(rows), " rows")
			if err != nil {
				got = err.Error()
			} else if len(rows) > 0 {
				got += fmt.Sprintf(", first %s %g at %g, %s", rows[0].labels, rows[0].value, rows[0].stamp, said.gap)
			}
			if !strings.Contains(got, tt.want) {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

func TestNoPartOfAReplyPassesForTheWhole(t *testing.T) {
	for end := range len(wholeReply) {
		if _, _, err := decodeQuery([]byte(wholeReply[:end])); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Errorf("%s gave %v", wholeReply[:end], err)
		}
	}
}

// What the standard library can decode, and is accepted, has the same number of series for both.
func FuzzDecodingAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add([]byte(wholeReply))
	f.Add([]byte(vectorOf(`{"metric":{"a":"b"},"value":[1,"1"]}`)))
	f.Fuzz(func(t *testing.T, body []byte) {
		rows, _, err := decodeQuery(body)
		var reply, data map[string]json.RawMessage
		var result []json.RawMessage
		if err != nil || json.Unmarshal(body, &reply) != nil || json.Unmarshal(reply["data"], &data) != nil || json.Unmarshal(data["result"], &result) != nil {
			return
		}
		if string(data["resultType"]) == `"vector"` && len(rows) != len(result) {
			t.Errorf("%d rows, want %d", len(rows), len(result))
		}
	})
}

func BenchmarkDecodingALargeReply(b *testing.B) {
	for _, series := range []int{19_000, 50_000} {
		var items strings.Builder
		for i := range series {
			fmt.Fprintf(&items, `{"metric":{"__name__":"sessions","cluster":"production-eu-central-1","container":"storefront","instance":"10.0.%d.%d:8080",`+
				`"job":"monitoring/storefront","namespace":"shop","pod":"storefront-6d4cf56db6-%05d"},"value":[1767323045.678,"%d"]},`, i/250, i%250, i, i)
		}
		body := []byte(vectorOf(items.String()))
		b.Run(fmt.Sprint(series, " series"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := decodeQuery(body); (err != nil) != (series > backends.MaxSeries) {
					b.Fatal(err)
				}
			}
		})
	}
}
