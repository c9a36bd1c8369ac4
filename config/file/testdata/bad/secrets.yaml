backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - {name: a, prometheus: {url: "http://user:hunter2@[bad"}}
  - {name: b, prometheus: {url: "http://b", http: {proxy_url: "http://user:hunter2@[bad"}}}
  - {name: c, prometheus: {url: "http://c", http: {basic_auth: {password:hunter2}}}}
  - {name: d, prometheus: {url: "http://d", http: {basic_auth: hunter2}}}
  - {name: e, prometheus: {url: "http://e", http: {bearer_token: !hunter2 }}}
  - {name: f, prometheus: {url: "http://f", http: {bearer_token: hunter2, bearer_token_file: token}}}
  - {name: g, prometheus: {url: "http://g", sigv4: {secret_key: hunter2}}}
  - {name: h, prometheus: {url: "http://h", sigv4: {secretKey: hunter2}}}
  - {name: i, prometheus: {url: "http://i", http: {bearer_token: a,hunter2}}}
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
