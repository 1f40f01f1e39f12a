package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/protocol/ec2query"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tend/tend/internal/wait"
)

// ec2Client makes EC2's query calls with the SDK's credentials, signer, endpoint
// settings and retryer. For three reads the SDK's own EC2 package is too dear:
// it adds 31 MB to a binary that uses templates, and 100 s of CPU to each build.
type ec2Client struct {
	config   aws.Config
	endpoint string
	retryer  aws.Retryer
	signer   *v4.Signer
}

func newEC2Client(ctx context.Context, cfg aws.Config, scaling autoscaling.Options) (*ec2Client, error) {
	c := &ec2Client{config: cfg, endpoint: configuredEndpoint(ctx, cfg), retryer: scaling.Retryer, signer: v4.NewSigner()}
	if c.endpoint != "" {
		return c, nil
	}
	// The two services' hosts differ only in their names, in every partition.
	sibling, err := scaling.EndpointResolverV2.ResolveEndpoint(ctx, autoscaling.EndpointParameters{
		Region:       &cfg.Region,
		UseFIPS:      aws.Bool(scaling.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled),
		UseDualStack: aws.Bool(scaling.EndpointOptions.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled),
	})
	c.endpoint = strings.Replace(sibling.URI.String(), "autoscaling", "ec2", 1)
	return c, err
}

// configuredEndpoint has the SDK's order: the environment before the profile, and
// within each the service's own setting before the general one.
func configuredEndpoint(ctx context.Context, cfg aws.Config) string {
	type settings interface {
		GetIgnoreConfiguredEndpoints(context.Context) (ignore, found bool, err error)
		GetServiceBaseEndpoint(ctx context.Context, service string) (endpoint string, found bool, err error)
	}
	general, own := aws.ToString(cfg.BaseEndpoint), ""
	if os.Getenv("AWS_ENDPOINT_URL") != "" && os.Getenv("AWS_ENDPOINT_URL_EC2") == "" {
		return general
	}
	decided := false
	for _, source := range cfg.ConfigSources {
		if s, ok := source.(settings); ok {
			ignore, found, _ := s.GetIgnoreConfiguredEndpoints(ctx) // loaded settings cannot fail
			if ignore && !decided {
				return general
			}
			decided = decided || found
			if own == "" {
				own, _, _ = s.GetServiceBaseEndpoint(ctx, "EC2")
			}
		}
	}
	return cmp.Or(own, general)
}

// page is the reply to any of the three reads.
type page struct {
	Templates []Template `xml:"launchTemplates>item"`
	Machines  []Machine  `xml:"reservationSet>item>instancesSet>item"`
	Zones     []string   `xml:"availabilityZoneInfo>item>zoneName"`
	Next      string     `xml:"nextToken"`
}

func (c *ec2Client) eachPage(ctx context.Context, action string, query url.Values, read func(page)) error {
	for {
		reply, err := c.call(ctx, action, query)
		read(reply)
		if err != nil || reply.Next == "" {
			return err
		}
		query.Set("NextToken", reply.Next)
	}
}

// call makes a request, with retries, and returns the decoded reply.
func (c *ec2Client) call(ctx context.Context, action string, query url.Values) (page, error) {
	query.Set("Action", action)
	query.Set("Version", "2016-11-15")
	for attempt := 1; ; attempt++ {
		var reply page
		body, err := c.post(ctx, query.Encode())
		if err == nil {
			err = xml.Unmarshal(body, &reply)
		}
		if err == nil {
			return reply, nil
		}
		if attempt < c.retryer.MaxAttempts() && c.retryer.IsErrorRetryable(err) {
			delay, _ := c.retryer.RetryDelay(attempt, err) // ours has no error to give
			if err = wait.Sleep(ctx, delay); err == nil {
				continue
			}
		}
		return reply, &smithy.OperationError{ServiceID: "EC2", OperationName: action, Err: err}
	}
}

func (c *ec2Client) post(ctx context.Context, form string) ([]byte, error) {
	request, err := c.signed(ctx, form)
	if err != nil {
		return nil, err
	}
	response, err := c.config.HTTPClient.Do(request)
	if err != nil {
		return nil, &smithyhttp.RequestSendError{Err: err}
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK {
		answer, _ := ec2query.GetErrorResponseComponents(response.Body) // a proxy's page has only its status
		return nil, &smithyhttp.ResponseError{
			Response: &smithyhttp.Response{Response: response},
			Err:      &smithy.GenericAPIError{Code: cmp.Or(answer.Code, "UnknownError"), Message: cmp.Or(answer.Message, response.Status)},
		}
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, &smithyhttp.RequestSendError{Err: fmt.Errorf("reading the reply: %w", err)}
	}
	return body, nil
}

func (c *ec2Client) signed(ctx context.Context, form string) (*http.Request, error) {
	keys, err := c.config.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(c.endpoint, "/")+"/", strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	digest := sha256.Sum256([]byte(form))
	return request, c.signer.SignHTTP(ctx, keys, request, hex.EncodeToString(digest[:]), "ec2", c.config.Region, time.Now())
}
