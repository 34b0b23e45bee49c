package secret

// The list, as gitignore patterns in lower case. A name is also tried without
// the ending of an editor's backup.
const (
	// byName are secret whatever they hold.
	byName = `
		.env .env.* .env-* .env_* *.env *.env.local .envrc .envrc.* .dev.vars .dev.vars.* **/.production/.django **/.production/.postgres

		.npmrc .pypirc .netrc _netrc .git-credentials .pgpass .my.cnf .sentryclirc .dockercfg **/.docker/config.json
		**/.cargo/credentials **/.cargo/credentials.toml **/.gem/credentials **/.m2/settings.xml settings-security.xml

		**/.aws/credentials .s3cfg .boto rclone.conf .vault-token **/.kube/config kubeconfig *.kubeconfig **/gh/hosts.yml
		application_default_credentials.json **/gcloud/credentials.db **/gcloud/access_tokens.db
		**/.azure/accesstokens.json msal_token_cache.json service_principal_entries.json **/.streamlit/secrets.toml

		id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk *.key *.p12 *.pfx *.ppk *.jks *.keystore

		*.tfstate *.tfstate.*.backup *.tfvars *.tfvars.json .terraformrc terraform.rc credentials.tfrc.json
	`
	// withKey are secret if they hold a private key.
	withKey = `*.pem *.p8 *.asc *key id_* *_rsa *_dsa *_ecdsa *_ed25519`

	// withLogin are settings, and secret if they hold a password, a token or a private key.
	withLogin = `
		.yarnrc .yarnrc.yml bunfig.toml .bunfig.toml pip.conf pip.ini uv.toml auth.toml .condarc nuget.config auth.json
		gradle.properties settings.xml **/.bundle/config **/.aws/config local.settings.json
		credentials *credentials*.json client_secret*.json *service?account*.json *serviceaccount*.json *adminsdk*.json *key.json
		*-????????????.json
	`
	// templates are never secret.
	templates = `
		*.example *.sample *.template *.tmpl *.tpl *.dist *.defaults *.schema *.d.ts
		example.env sample.env template.env .env-example .env_example .env-sample .env_sample
	`
)

var backupEndings = []string{"~", ".bak", ".backup", ".old", ".orig", ".save", ".swp"}

// installed are the folders of published packages, whose keys are test data.
var installed = []string{"node_modules", "site-packages", "dist-packages"}
