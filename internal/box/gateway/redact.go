package gateway

// This file keeps a server that quotes a credential from showing it to the box.

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
)

// minSecret is the shortest key or password that is searched for. A shorter one is a dummy
// for a local server, and would match ordinary text.
const minSecret = 12

const asterisk byte = '*'

func replaceSecret(s, secret, with string) string {
	if len(secret) < minSecret {
		return s
	}
	return strings.ReplaceAll(s, secret, with)
}

// spellingsOf returns a value as it is, and as an address and JSON would quote it.
func spellingsOf(value string) []string {
	quoted, _ := json.Marshal(value) // A string always encodes.
	inJSON := string(quoted[1 : len(quoted)-1])
	all := []string{value, url.QueryEscape(value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)}
	slices.Sort(all)
	return slices.Compact(all)
}

// spellingsOfLogin is spellingsOf for the secret parts of an Authorization header.
func spellingsOfLogin(authorization string) (all []string) {
	parts := []string{authorization[strings.Index(authorization, " ")+1:]}
	if _, login, isBasic := decodeBasic(authorization); isBasic {
		user, password, _ := strings.Cut(login, ":")
		if password == "" {
			password = user // A token often stands there.
		}
		// A registry that writes an .npmrc for its caller encodes the password by itself.
		parts = append(parts, password, base64.StdEncoding.EncodeToString([]byte(password)))
	}
	for _, part := range parts {
		if len(part) >= minSecret {
			all = append(all, spellingsOf(part)...)
		}
	}
	return all
}

// redacting overwrites secrets in replies, and keeps their length.
type redacting struct {
	via     http.RoundTripper
	secrets []string
	// mask, if set, is written in place of asterisks.
	mask byte
	// archive says that the request is for a registry's compressed file.
	archive bool
}

func (r redacting) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			r.header(http.Header(header))
			return nil
		},
	}))
	// Each of these would let a reply pass that cannot be searched.
	req.Header.Del("Range")
	req.Header.Del("Sec-Websocket-Extensions")
	if !isWebSocket(req) {
		req.Header.Del("Upgrade")
		req.Header.Del("Connection")
	}
	resp, err := r.via.RoundTrip(req)
	if err != nil {
		if clean := r.text(err.Error()); clean != err.Error() {
			return nil, errors.New(clean)
		}
		return nil, err
	}
	r.header(resp.Header)
	resp.Header.Del("Accept-Ranges")
	if conn, upgraded := resp.Body.(io.ReadWriteCloser); upgraded && resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = &redactedFrames{ReadWriteCloser: conn, in: bufio.NewReader(conn), secrets: r.secrets}
		return resp, nil
	}
	// Some servers call an archive's own compression an encoding. Its checksum is of the bytes as they are.
	if !r.archive || resp.StatusCode != http.StatusOK {
		if err := decompress(resp); err != nil {
			_ = resp.Body.Close()
			return nil, err
		}
	}
	body := newRedactor(resp.Body, r.secrets...)
	body.mask = cmp.Or(r.mask, body.mask)
	body.atEnd = func() { r.header(resp.Trailer) }
	resp.Body = body
	return resp, nil
}

func (r redacting) text(s string) string {
	for _, secret := range r.secrets {
		if strings.Contains(s, secret) {
			s = strings.ReplaceAll(s, secret, strings.Repeat(string(cmp.Or(r.mask, asterisk)), len(secret)))
		}
	}
	return s
}

func (r redacting) header(header http.Header) {
	for name, values := range header {
		for i := range values {
			values[i] = r.text(values[i])
		}
		if slices.ContainsFunc(r.secrets, func(secret string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(secret)) }) {
			delete(header, name)
		}
	}
}
