package cloud

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
)

// With a first pause of 200 ms these outlast the half minute in which AWS refuses
// a new instance profile.
const (
	maxAttempts = 12
	maxGrowth   = 50
)

func newRetryer(first time.Duration) aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = maxAttempts
		o.RateLimiter = ratelimit.None // its quota would turn the throttling of many groups into failures
		o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(isTransient))
		// The SDK asks for the pause by the number of the attempt, which a stateful backoff cannot answer.
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			longest := min(first<<min(max(attempt-1, 0), maxAttempts), first*maxGrowth)
			return longest - rand.N(longest/2+1), nil
		})
	})
}

// isTransient knows the refusals that end by themselves.
func isTransient(err error) aws.Ternary {
	if Is(err, "ScalingActivityInProgress", "ResourceInUse", "InstanceRefreshInProgress") || Says(err, "instance profile") {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

// Is reports whether AWS answered with one of the codes.
func Is(err error, codes ...string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, answer.ErrorCode())
}

// Says reports whether AWS refused with these words, given in lower case. Auto
// Scaling has one code for nearly all refusals.
func Says(err error, words string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && answer.ErrorCode() == "ValidationError" && strings.Contains(strings.ToLower(answer.ErrorMessage()), words)
}

// Denied reports whether the caller lacks a permission.
func Denied(err error) bool { return Is(err, "AccessDenied", "UnauthorizedOperation") }

// BadKeys reports whether AWS does not accept the credentials.
func BadKeys(err error) bool {
	return Is(err, "ExpiredToken", "RequestExpired", "InvalidClientTokenId", "SignatureDoesNotMatch", "AuthFailure")
}

// Explain returns the error without the SDK's layers: what was called, and what AWS said.
func Explain(err error) error {
	call, called := errors.AsType[*smithy.OperationError](err)
	answer, answered := errors.AsType[smithy.APIError](err)
	if !called || !answered {
		return err
	}
	prefix := "AWS refused "
	if Denied(err) {
		prefix = "access denied to "
	} else if BadKeys(err) {
		prefix = "AWS does not accept the credentials for "
	}
	plain := fmt.Sprintf("%s%s: %s (%s)", prefix, call.OperationName, answer.ErrorMessage(), answer.ErrorCode())
	return explained{err, strings.Replace(err.Error(), call.Error(), plain, 1)}
}

type explained struct {
	cause error
	text  string
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.cause }
