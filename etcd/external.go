package etcd

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
)

// External names an etcd that the user runs, as flags do.
type External struct {
	// URLs are separated by commas. With none, the store is embedded.
	URLs string
	// CA, Cert and Key are PEM files.
	CA, Cert, Key string
	Prefix        string
}

// Config checks the URLs and reads the files.
func (o External) Config() (config Config, err error) {
	config.Prefix = o.Prefix
	hasFiles := o.CA+o.Cert+o.Key != ""
	if o.URLs == "" {
		if hasFiles {
			err = errors.New("--etcd-ca, --etcd-cert and --etcd-key need --etcd")
		}
		return config, err
	}
	var scheme string
	for given := range strings.SplitSeq(o.URLs, ",") {
		endpoint, err := parseEndpoint(strings.TrimSpace(given), hasFiles)
		if err != nil {
			return config, err
		}
		if scheme != "" && scheme != endpoint.Scheme {
			return config, errors.New("--etcd mixes http and https")
		}
		scheme, config.Endpoints = endpoint.Scheme, append(config.Endpoints, endpoint.String())
	}
	if scheme == "https" {
		config.TLS, err = o.tls()
	} else if hasFiles {
		err = errors.New("--etcd-ca, --etcd-cert and --etcd-key need an https URL in --etcd")
	}
	return config, err
}

func parseEndpoint(given string, secure bool) (*url.URL, error) {
	text := given
	if !strings.Contains(given, "://") {
		text = "http://" + given
		if secure {
			text = "https://" + given
		}
	}
	u, err := url.Parse(text)
	if err == nil && u.User != nil {
		return nil, errors.New("--etcd takes no user or password: use --etcd-cert")
	}
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return nil, fmt.Errorf("--etcd %q is not of the form https://HOST:PORT", given)
	}
	if u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), "2379")
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

func (o External) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.CA != "" {
		authority, err := readPEM(o.CA)
		if err != nil {
			return nil, fmt.Errorf("--etcd-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("--etcd-ca: %s holds no certificate in PEM", o.CA)
		}
	}
	if o.Cert == "" && o.Key == "" {
		return config, nil
	} else if o.Cert == "" || o.Key == "" {
		return nil, errors.New("--etcd-cert and --etcd-key go together")
	}
	// Reading them for each connection lets them be renewed under a running agent.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		cert, badCert := readPEM(o.Cert)
		key, badKey := readPEM(o.Key)
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("--etcd-cert %s with --etcd-key %s: %w", o.Cert, o.Key, cmp.Or(badCert, badKey, err))
		}
		return &pair, nil
	}
	_, err := config.GetClientCertificate(nil)
	return config, err
}

// CertName returns the common name in the client's certificate, if there is one.
func (o External) CertName() string {
	data, _ := readPEM(o.Cert) // [External.Config] reports what is wrong with it
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			return cert.Subject.CommonName
		}
	}
	return ""
}

func readPEM(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}
