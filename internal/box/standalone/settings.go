package standalone

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
)

// maxSettings bounds each file in the folder of the settings.
const maxSettings = 4 << 20

// inputs are all that a gateway is made from. A change of any of them needs a new one.
type inputs struct {
	settings     plan.GatewaySettings
	certificates string
	keys         map[string]string
	logins       []web.Credential
}

// keysError says that a credential is missing or unusable. Those may arrive after the gateway has started.
type keysError struct{ error }

func readInputs(configDir, keysDir string) (in inputs, err error) {
	if in.settings, err = readSettings(filepath.Join(configDir, contract.GatewaySettings)); err != nil {
		return in, err
	}
	certificates, err := files.Read(filepath.Join(configDir, contract.GatewayCertificates), maxSettings)
	if err != nil && !files.Absent(err) {
		return in, err
	}
	in.certificates = string(certificates)
	if err := in.readCredentials(keysDir); err != nil {
		return in, keysError{err}
	}
	return in, nil
}

// readSettings refuses whatever it does not know, which could be a restriction.
func readSettings(path string) (s plan.GatewaySettings, err error) {
	content, err := files.ReadText(path, maxSettings)
	if err != nil {
		return s, fmt.Errorf("the gateway has no settings: %w; it runs beside a box, from what 'boxbuild export' writes", err)
	}
	decoder := json.NewDecoder(strings.NewReader(content))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&s)
	switch {
	case s.Version > plan.Version:
		err = fmt.Errorf("they have version %d, and this gateway reads %d", s.Version, plan.Version)
	case err != nil:
	case !atEnd(decoder):
		err = errors.New("more text follows them")
	default:
		err = checkSettings(s)
	}
	if err != nil {
		return s, fmt.Errorf("cannot use the settings in %s: %w; export the box again, with the boxbuild that made the gateway's image", path, err)
	}
	return s, nil
}

func atEnd(decoder *json.Decoder) bool {
	_, err := decoder.Token()
	return errors.Is(err, io.EOF)
}

func checkSettings(s plan.GatewaySettings) error {
	host, port, _ := net.SplitHostPort(s.Relay)
	switch {
	case s.Version < 1:
		return errors.New("they have no version")
	case !slices.Contains([]string{plan.Open, plan.Allowlist, plan.None}, s.Network.Mode):
		return fmt.Errorf("%.40q is not a network mode", s.Network.Mode)
	case s.Network.Open && s.Network.Closed():
		return errors.New("a closed box has the routes of an open one")
	case host == "" || port == "":
		return errors.New("the relay's address is not HOST:PORT")
	case slices.Contains(s.Probes, 0):
		return errors.New("0 is not a port")
	case s.Network.SSHAgent:
		return errors.New("a gateway in a container has no ssh agent to forward")
	}
	return nil
}

func (in *inputs) readCredentials(dir string) (err error) {
	network := in.settings.Network
	held := network.HeldVariables()
	if in.settings.SecretSources {
		held = append(held, SourcesKey)
	} else if !network.NeedsGateway() {
		return nil
	}
	if in.keys, err = readKeys(dir, KeyNames(held)); err != nil {
		return err
	}
	if missing := slices.DeleteFunc(held, func(name string) bool { return in.keys[name] != "" }); len(missing) > 0 {
		slices.Sort(missing)
		return fmt.Errorf("%s has no %s; in a cluster, 'boxbuild export secret' prints the Secret, and an editor's box gets its keys when the editor opens it",
			dir, strings.Join(slices.Compact(missing), ", "))
	}
	for _, secret := range network.Secrets {
		if err := gateway.CheckSecretValue(secret.Name, in.keys[secret.Name]); err != nil {
			return err
		}
	}
	decode := func(name string, into any) error {
		// The decoder's error could quote a login.
		if stored := in.keys[name]; stored != "" && json.Unmarshal([]byte(stored), into) != nil {
			return fmt.Errorf("%s in %s is damaged; make the Secret again with 'boxbuild export secret'", name, dir)
		}
		return nil
	}
	if err := decode(LoginsKey, &in.logins); err != nil || !in.settings.SecretSources {
		return err
	}
	return decode(SourcesKey, &in.settings.Network.Sources)
}
