package server

import (
	"context"
	"slices"
	"testing"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

func TestWholeGroupFirst(t *testing.T) {
	for _, row := range []struct {
		name, caller, granted string
		allowed               bool
		questions             []string
	}{
		{"the controller's role takes one question for all metrics", controllers[0], "/*", true, []string{"/*"}},
		{"a narrower role still works", controllers[0], "shop/depth", true, []string{"/*", "shop/depth"}},
		{"and gives no more than it grants", controllers[0], "bank/depth", false, []string{"/*", "shop/depth"}},
		{"anyone else is asked about exactly", "someone", "/*", false, []string{"shop/depth"}},
	} {
		t.Run(row.name, func(t *testing.T) {
			var questions []string
			delegate := authorizer.AuthorizerFunc(func(_ context.Context, asked authorizer.Attributes) (authorizer.Decision, string, error) {
				question := asked.GetNamespace() + "/" + asked.GetResource()
				if questions = append(questions, question); question == row.granted && asked.GetAPIGroup() == "external.metrics.k8s.io" {
					return authorizer.DecisionAllow, "", nil
				}
				return authorizer.DecisionNoOpinion, "", nil
			})
			decision, _, err := wholeGroupFirst(delegate).Authorize(t.Context(), authorizer.AttributesRecord{
				User: &user.DefaultInfo{Name: row.caller}, Verb: "list", ResourceRequest: true,
				APIGroup: "external.metrics.k8s.io", Namespace: "shop", Resource: "depth",
			})
			if err != nil || (decision == authorizer.DecisionAllow) != row.allowed || !slices.Equal(questions, row.questions) {
				t.Errorf("got %v, %v after asking %q", decision, err, questions)
			}
		})
	}
}
