package cwsim

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Role is an IAM role. Whoever assumes it reads the metrics of the account in its ARN.
type Role struct {
	ARN string
	// ExternalID is what AssumeRole must be given.
	ExternalID string
	// WebToken is what AssumeRoleWithWebIdentity must be given. Empty rules that out.
	WebToken string
}

// AddRole lets callers assume a role.
func (s *Sim) AddRole(role Role) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.roles[role.ARN] = role
}

// ExpireSessions ends the credentials handed out so far, before their time.
func (s *Sim) ExpireSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, ended := range s.sessions {
		ended.expires = time.Time{}
		s.sessions[key] = ended
	}
}

type session struct {
	account, arn string
	expires      time.Time
}

type credentials struct {
	AccessKeyID     string `xml:"AccessKeyId"`
	SecretAccessKey string
	SessionToken    string
	Expiration      time.Time
}

// serveSTS speaks the Query protocol.
func (s *Sim) serveSTS(w http.ResponseWriter, r *http.Request, body string) {
	form, _ := url.ParseQuery(body)
	action := form.Get("Action")
	if action != AssumeRole && action != AssumeRoleWithWebIdentity {
		http.NotFound(w, r)
		return
	}
	c, refused := s.admit(w, r, action)
	var issued credentials
	if refused == nil {
		issued, refused = s.assume(c, form)
	}
	w.Header().Set("Content-Type", "text/xml")
	if refused != nil {
		w.WriteHeader(refused.status)
		_ = xml.NewEncoder(w).Encode(struct {
			XMLName xml.Name `xml:"ErrorResponse"`
			Code    string   `xml:"Error>Code"`
			Message string   `xml:"Error>Message"`
		}{Code: refused.code, Message: refused.message})
		return
	}
	type result struct {
		XMLName     xml.Name
		Credentials credentials
	}
	_ = xml.NewEncoder(w).Encode(struct {
		XMLName xml.Name
		Result  result
	}{xml.Name{Local: action + "Response"}, result{xml.Name{Local: action + "Result"}, issued}})
}

func (s *Sim) assume(c *call, form url.Values) (credentials, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	role, trusted := s.roles[form.Get("RoleArn")]
	if c.operation == AssumeRole {
		trusted = trusted && role.ExternalID == form.Get("ExternalId")
	} else {
		trusted = trusted && role.WebToken != "" && role.WebToken == form.Get("WebIdentityToken")
	}
	account, name, ok := strings.Cut(strings.TrimPrefix(role.ARN, "arn:aws:iam::"), ":role/")
	if !trusted || !ok {
		return credentials{}, c.denied("sts")
	}
	seconds, _ := strconv.Atoi(form.Get("DurationSeconds"))
	issued := credentials{
		AccessKeyID: fmt.Sprintf("ASIA%016d", len(s.sessions)), SecretAccessKey: "session-secret", SessionToken: "session-token",
		Expiration: c.now.Add(time.Duration(cmp.Or(seconds, 3600)) * time.Second).Truncate(time.Second),
	}
	s.sessions[issued.AccessKeyID] = session{
		account: account, arn: fmt.Sprintf("arn:aws:sts::%s:assumed-role/%s/%s", account, name, form.Get("RoleSessionName")), expires: issued.Expiration,
	}
	return issued, nil
}
