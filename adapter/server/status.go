package server

import (
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/backends"
)

// status is the one place where a reason becomes an API error.
//
// Only the message reaches an HPA's conditions and events, so it carries everything. Nothing here
// sets Retry-After, on which the HPA controller's client would sleep in one of its five workers.
// The result must not be wrapped: the API server knows it by its type alone.
func status(failure *backends.Error) *apierrors.StatusError {
	code, reason := int32(http.StatusServiceUnavailable), metav1.StatusReasonServiceUnavailable
	switch failure.Reason {
	case backends.NotConfigured:
		code, reason = http.StatusNotFound, metav1.StatusReasonNotFound
	case backends.BadSelector:
		code, reason = http.StatusBadRequest, metav1.StatusReasonBadRequest
	case backends.InvalidConfig, backends.BadQuery:
		code, reason = http.StatusInternalServerError, metav1.StatusReasonInternalError
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: failure.Error(),
	}}
}
