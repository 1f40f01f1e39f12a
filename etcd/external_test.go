package etcd_test

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/embedded"
)

// selfSigned writes a certificate that is its own authority, and its key.
func selfSigned(t *testing.T) (cert, key string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		text := "\ufeff" + strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), "\n", "\r\n") // as Notepad saves it
		must(0, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(nil, template, template, public, private))), write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func TestTheUsersOwnEtcdWithMutualTLS(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	foreign, foreignKey := selfSigned(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	right := etcd.External{URLs: address, CA: cert, Cert: cert, Key: key}
	trusted := must(right.Config()).TLS
	member := must(embedded.Start(t.TempDir(), func(*embed.Config) {}))
	server := v3rpc.Server(member.EtcdServer, &tls.Config{
		Certificates: []tls.Certificate{*must(trusted.GetClientCertificate(nil))}, ClientCAs: trusted.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Stop(); _ = member.Close() })
	<-member.ReadyNotify()

	for name, test := range map[string]struct {
		own  etcd.External
		want string
	}{
		"right":               {right, ""},
		"foreign authority":   {etcd.External{URLs: address, CA: foreign, Cert: cert, Key: key}, "x509: certificate signed by unknown authority"},
		"foreign certificate": {etcd.External{URLs: address, CA: cert, Cert: foreign, Key: foreignKey}, "https://" + address},
		"mismatched key":      {etcd.External{URLs: address, Cert: cert, Key: foreignKey}, "--etcd-key " + foreignKey},
		"no key":              {etcd.External{URLs: address, Cert: cert}, "go together"},
		"files for plain":     {etcd.External{URLs: "http://" + address, CA: cert}, "need an https URL"},
		"mixed":               {etcd.External{URLs: "http://" + address + ",https://" + address}, "mixes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config, err := test.own.Config()
			if err == nil {
				store := etcd.Open(config)
				defer func() { _ = store.Close() }()
				_, err = store.List(t.Context(), "a/")
			}
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
