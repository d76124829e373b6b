package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// An authority signs the certificates that the proxy shows to children. Its
// key exists only in this process's memory, and only children are told of it.
type authority struct {
	once sync.Once
	root *tls.Certificate
	err  error
}

func (a *authority) certificate() (*tls.Certificate, error) {
	a.once.Do(func() {
		a.root, a.err = sign(&x509.Certificate{
			Subject: pkix.Name{CommonName: "Weft credential broker"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign, NotAfter: time.Now().AddDate(10, 0, 0),
		}, nil)
	})
	return a.root, a.err
}

func (a *authority) issue(host string) (*tls.Certificate, error) {
	root, err := a.certificate()
	if err != nil {
		return nil, err
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Weft"}, DNSNames: []string{host}, NotAfter: time.Now().AddDate(0, 0, 1),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		leaf.DNSNames, leaf.IPAddresses = nil, []net.IP{ip}
	}
	return sign(leaf, root)
}

// sign gives the template a new key, and has it signed by the issuer or else by itself.
func sign(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.BasicConstraintsValid = time.Now().Add(-time.Hour), true
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// trust returns the variables that have a child trust what the user does, and
// the authority if it is needed. They name a file in dir.
func (a *authority) trust(dir string, needed bool) (env []string, err error) {
	own := os.Getenv("SSL_CERT_FILE")
	if !needed && own == "" {
		return nil, nil
	}
	var bundle []byte
	for _, file := range []string{own, "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"} {
		if bundle, err = os.ReadFile(file); err == nil {
			break
		}
	}
	if needed {
		root, err := a.certificate()
		if err != nil {
			return nil, err
		}
		bundle = append(append(bundle, '\n'), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Leaf.Raw})...)
	}
	// Named by its content, the file serves every command of this process, and no other process's is disturbed.
	path := filepath.Join(dir, fmt.Sprintf("%.6x.pem", sha256.Sum256(bundle)))
	if err := keep(path, bundle); err != nil {
		return nil, err
	}
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"} {
		env = append(env, name+"="+path)
	}
	return env, nil
}

// keep writes a file unless it is there, and then removes its neighbours from before yesterday.
func keep(path string, content []byte) error {
	if os.Chtimes(path, time.Time{}, time.Now()) == nil {
		return nil
	}
	older, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*.pem")) // they are only clutter
	for _, name := range older {
		if info, err := os.Stat(name); err == nil && time.Since(info.ModTime()) > 48*time.Hour {
			os.Remove(name)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
