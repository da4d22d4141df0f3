use std::{
    fs,
    io::Write,
    net::{Ipv4Addr, TcpListener},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::{
    api::core::v1::Namespace, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{
    error::{Doing, Error},
    pki::Pki,
    process::{Process, Scratch},
    programs::Program,
};

const START_TIMEOUT: Duration = Duration::from_mins(3);
const POLL: Duration = Duration::from_millis(50);
/// etcd listens on sockets in the private folder, not on ports, so no other user can go around the API server.
const ETCD_CLIENT: &str = "unix://localhost:2379";
const ETCD_PEER: &str = "unix://localhost:2380";

/// A real etcd and kube-apiserver on loopback, with credentials of their own.
///
/// The processes and their data go when this is dropped, and also if this process exits or is killed. It belongs to
/// no runtime, so tests can share one in a `static` and each take a [`client`](Self::client).
///
/// ```
/// # tokio::runtime::Runtime::new()?.block_on(async {
/// let plane = clusterpool_local::ControlPlane::start().await?;
/// let version = plane.client()?.apiserver_version().await?;
/// assert_eq!(version.major, "1");
/// # anyhow::Ok(()) })?;
/// # anyhow::Ok(())
/// ```
pub struct ControlPlane {
    // Fields drop in order: programs first, then their folders.
    controller_manager: Option<Process>,
    api_server: Option<Process>,
    etcd: Option<Process>,
    settings: ControlPlaneBuilder,
    folder: Scratch,
    pki: Pki,
    port: u16,
}

impl std::fmt::Debug for ControlPlane {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ControlPlane({})", self.url())
    }
}

/// Settings for a [`ControlPlane`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ControlPlaneBuilder {
    parent: Option<PathBuf>,
    api_server_flags: Vec<String>,
    /// Holds etcd's data, if that is to outlive the control plane.
    pub(crate) volume: Option<Arc<Scratch>>,
}

impl ControlPlaneBuilder {
    /// Makes the control plane's folder in this one, and not among the system's temporary files.
    pub fn inside(self, parent: impl Into<PathBuf>) -> Self {
        Self { parent: Some(parent.into()), ..self }
    }

    /// Adds a flag for kube-apiserver, as `--name=value`.
    pub fn api_server_flag(mut self, flag: impl Into<String>) -> Self {
        self.api_server_flags.push(flag.into());
        self
    }

    /// Starts the programs, installing them if need be, and waits until the API server is ready.
    ///
    /// # Errors
    /// If a program can't be had, or does not come up.
    pub async fn start(self) -> Result<ControlPlane, Error> {
        let folder = Scratch::new(&self.parent.clone().unwrap_or_else(std::env::temp_dir))?;
        let pki = Pki::generate().map_err(std::io::Error::other).doing("make certificates")?;
        let mut plane = ControlPlane {
            controller_manager: None,
            api_server: None,
            etcd: None,
            settings: self,
            folder,
            pki,
            port: 0,
        };
        plane.write("ca.crt", &plane.pki.ca)?;
        plane.write("server.crt", &plane.pki.server.certificate)?;
        plane.write("server.key", &plane.pki.server.key)?;
        plane.write("accounts.key", &plane.pki.service_account_key)?;
        plane.write("accounts.pub", &plane.pki.service_account_public_key)?;
        plane.resume().await?;
        Ok(plane)
    }
}

impl ControlPlane {
    /// Starts one with default settings.
    ///
    /// # Errors
    /// If a program can't be had, or does not come up.
    pub async fn start() -> Result<Self, Error> {
        Self::builder().start().await
    }

    /// Chooses settings first.
    pub fn builder() -> ControlPlaneBuilder {
        ControlPlaneBuilder::default()
    }

    /// The API server's address.
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// A file that holds the [`kubeconfig`](Self::kubeconfig).
    pub fn kubeconfig_path(&self) -> PathBuf {
        self.folder.path.join("kubeconfig")
    }

    /// An administrator's kubeconfig, with its certificates inline.
    pub fn kubeconfig(&self) -> String {
        let [ca, certificate, key] =
            [&self.pki.ca, &self.pki.admin.certificate, &self.pki.admin.key].map(|pem| BASE64_STANDARD.encode(pem));
        format!(
            "apiVersion: v1\nkind: Config\ncurrent-context: clusterpool-local\n\
             contexts:\n- name: clusterpool-local\n  context:\n    cluster: local\n    user: admin\n    namespace: default\n\
             clusters:\n- name: local\n  cluster:\n    server: {}\n    certificate-authority-data: {ca}\n\
             users:\n- name: admin\n  user:\n    client-certificate-data: {certificate}\n    client-key-data: {key}\n",
            self.url()
        )
    }

    /// An administrator's client, for the current runtime. It reads nothing from the environment.
    ///
    /// # Errors
    /// If TLS can't be set up.
    pub fn client(&self) -> Result<Client, Error> {
        let unusable = |cause: &dyn std::fmt::Display| Error::Startup(format!("cannot make a client: {cause}"));
        let ca = rustls::pki_types::pem::PemObject::from_pem_slice(self.pki.ca.as_bytes());
        let ca: rustls::pki_types::CertificateDer<'_> = ca.map_err(|cause| unusable(&cause))?;
        let mut config = kube::Config::new(self.url().parse().map_err(|cause| unusable(&cause))?);
        config.root_cert = Some(vec![ca.to_vec()]);
        config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(&self.pki.admin.certificate));
        config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(&self.pki.admin.key).into());
        let agent = http::HeaderValue::from_static(concat!("clusterpool/", env!("CARGO_PKG_VERSION")));
        config.headers.push((http::header::USER_AGENT, agent));
        Ok(Client::try_from(config)?)
    }

    /// Applies CRDs, and waits until they are served.
    ///
    /// # Errors
    /// If the API server refuses one.
    pub async fn install(&self, crds: impl IntoIterator<Item = CustomResourceDefinition>) -> Result<(), Error> {
        install(&self.client()?, crds).await
    }

    /// Starts kube-controller-manager with the named controllers, such as `garbagecollector`, `namespace` and
    /// `resourcequota`. Install CRDs first: it notices new ones only every 30 seconds.
    ///
    /// # Errors
    /// If the program can't be had.
    pub async fn run_controllers(&mut self, controllers: &[&str]) -> Result<(), Error> {
        let flags = ["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200"];
        let flags = flags.map(String::from).into_iter().chain([format!("--controllers={}", controllers.join(","))]);
        self.controller_manager =
            Some(Process::spawn(&locate(Program::ControllerManager).await?, flags, &self.folder.path)?);
        Ok(())
    }

    /// Kills the programs, and keeps their data.
    pub fn stop(&mut self) {
        (self.controller_manager, self.api_server, self.etcd) = (None, None, None);
    }

    /// Starts etcd and the API server again, on the same port unless another program has taken it.
    ///
    /// # Errors
    /// If a program does not come up.
    pub async fn resume(&mut self) -> Result<(), Error> {
        self.stop();
        let (etcd, api_server) = (locate(Program::Etcd).await?, locate(Program::ApiServer).await?);
        // A killed etcd leaves its sockets, and will not listen on them again.
        for url in [ETCD_CLIENT, ETCD_PEER] {
            _ = fs::remove_file(self.folder.path.join(url.trim_start_matches("unix://")));
        }
        self.etcd = Some(Process::spawn(&etcd, self.etcd_flags(), &self.folder.path)?);
        for tries_left in (0..4).rev() {
            self.port = free_port(self.port).doing("find a free port")?;
            self.write("kubeconfig", &self.kubeconfig())?;
            self.api_server = Some(Process::spawn(&api_server, self.api_server_flags(), &self.folder.path)?);
            match self.wait_until_ready().await {
                Err(Error::Startup(cause)) if tries_left > 0 && cause.contains("address already in use") => {
                    self.port = 0
                }
                outcome => return outcome.inspect_err(|_| self.stop()),
            }
        }
        Ok(())
    }

    pub(crate) fn is_running(&self) -> bool {
        self.api_server.is_some()
    }

    /// If etcd or the API server has died, its last words.
    pub(crate) fn exited(&mut self) -> Option<String> {
        for process in [&mut self.etcd, &mut self.api_server].into_iter().flatten() {
            if let Some(last_words) = process.exited() {
                return Some(last_words);
            }
        }
        None
    }

    async fn wait_until_ready(&mut self) -> Result<(), Error> {
        let (client, started) = (self.client()?, Instant::now());
        let probe = async || {
            let request = kube::core::Request::new("").get("readyz", &kube::api::GetParams::default()).ok()?;
            client.request_text(request).await.ok()?;
            Api::<Namespace>::all(client.clone()).get("default").await.ok()
        };
        while !matches!(timeout(Duration::from_secs(5), probe()).await, Ok(Some(_))) {
            if let Some(last_words) = self.exited() {
                return Err(Error::Startup(last_words));
            }
            if started.elapsed() > START_TIMEOUT {
                let last_words = self.api_server.as_ref().map(Process::last_words).unwrap_or_default();
                return Err(Error::Startup(format!("kube-apiserver was not ready in {START_TIMEOUT:?}: {last_words}")));
            }
            sleep(POLL * 2).await;
        }
        Ok(())
    }

    fn etcd_flags(&self) -> Vec<std::ffi::OsString> {
        let data: &Path = self.settings.volume.as_ref().map_or(&self.folder.path, |volume| &volume.path);
        let urls = [
            format!("--listen-client-urls={ETCD_CLIENT}"),
            format!("--advertise-client-urls={ETCD_CLIENT}"),
            format!("--listen-peer-urls={ETCD_PEER}"),
            format!("--initial-advertise-peer-urls={ETCD_PEER}"),
            format!("--initial-cluster=default={ETCD_PEER}"),
            "--enable-grpc-gateway=false".to_owned(),
        ];
        urls.into_iter().map(Into::into).chain(["--data-dir".into(), data.join("etcd").into()]).collect()
    }

    fn api_server_flags(&self) -> Vec<String> {
        let fixed = [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            // Endpoints may not hold a loopback address.
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            // These two wait for controllers that don't run here.
            "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection",
        ];
        let own = &self.settings.api_server_flags;
        let has_range = own.iter().any(|flag| flag.starts_with("--service-cluster-ip-range"));
        let range = (!has_range).then(|| "--service-cluster-ip-range=10.96.0.0/16".to_owned());
        let chosen = [format!("--etcd-servers={ETCD_CLIENT}"), format!("--secure-port={}", self.port)];
        fixed.into_iter().map(String::from).chain(chosen).chain(range).chain(own.iter().cloned()).collect()
    }

    fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let file = fs::OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(self.folder.path.join(name));
        file.and_then(|mut file| file.write_all(text.as_bytes())).doing(format!("write {name}"))
    }
}

async fn locate(program: Program) -> Result<PathBuf, Error> {
    tokio::task::spawn_blocking(move || program.locate())
        .await
        .map_err(std::io::Error::other)
        .doing("look for programs")?
}

/// Below the range that kernels hand to outgoing connections, so that a port stays free while its cluster sleeps.
fn free_port(preferred: u16) -> std::io::Result<u16> {
    let drawn = std::iter::repeat_with(|| fastrand::u16(20_000..32_000)).take(100);
    let candidates = (preferred != 0).then_some(preferred).into_iter().chain(drawn);
    for port in candidates {
        if TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() {
            return Ok(port);
        }
    }
    Err(std::io::ErrorKind::AddrInUse.into())
}

pub(crate) async fn install(
    client: &Client,
    crds: impl IntoIterator<Item = CustomResourceDefinition>,
) -> Result<(), Error> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    for crd in crds.into_iter().collect::<Vec<_>>() {
        let name = crd.name_any();
        api.patch(&name, &PatchParams::apply("clusterpool-local").force(), &Patch::Apply(json!(crd))).await?;
        let started = Instant::now();
        for version in crd.spec.versions.iter().filter(|version| version.served) {
            let group_version = format!("{}/{}", crd.spec.group, version.name);
            let is_listed = |list: k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList| {
                list.resources.iter().any(|resource| resource.name == crd.spec.names.plural)
            };
            while !client.list_api_group_resources(&group_version).await.is_ok_and(is_listed) {
                if started.elapsed() > START_TIMEOUT {
                    return Err(Error::Startup(format!("the CRD {name} was not served in {START_TIMEOUT:?}")));
                }
                sleep(POLL).await;
            }
        }
    }
    Ok(())
}
