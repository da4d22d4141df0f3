//! A kubeconfig's current context as a [`kube::Config`].

use anyhow::Context;
use kube::config::{AuthInfo, ExecAuthCluster, Kubeconfig};

use super::proxy;

/// The settings of a kubeconfig's current context, with the proxy that kubectl would use.
///
/// That is the cluster's `proxy-url`, or else `HTTPS_PROXY` or `HTTP_PROXY`, unless the server is on loopback or in
/// `NO_PROXY`. A `tokenFile` is read once, so pass the result through [`reloading_client`](crate::reloading_client).
///
/// # Errors
/// If the context or its cluster is missing, or a file that it names can't be read.
pub fn client_config(kubeconfig: &Kubeconfig) -> anyhow::Result<kube::Config> {
    // kube's own loader fails on values of NO_PROXY that kubectl takes, and can't be told to leave them alone.
    let name = kubeconfig.current_context.as_ref().filter(|name| !name.is_empty());
    let name = name.context("it has no current context")?;
    let context = kubeconfig.contexts.iter().find(|entry| entry.name == *name).and_then(|entry| entry.context.as_ref());
    let context = context.with_context(|| format!("it has no context {name:?}"))?;
    let cluster = kubeconfig.clusters.iter().find(|entry| entry.name == context.cluster);
    let cluster = cluster.and_then(|entry| entry.cluster.as_ref());
    let cluster = cluster.with_context(|| format!("it has no cluster {:?}", context.cluster))?;
    let user = kubeconfig.auth_infos.iter().find(|entry| Some(&entry.name) == context.user.as_ref());

    let server = cluster.server.as_ref().with_context(|| format!("its cluster {:?} has no server", context.cluster))?;
    let server = if server.contains("://") { server.parse() } else { format!("https://{server}").parse() };
    let mut config = kube::Config::new(server.context("its server is not a URL")?);
    if let Some(namespace) = context.namespace.as_ref().filter(|namespace| !namespace.is_empty()) {
        config.default_namespace.clone_from(namespace);
    }
    config.proxy_url = match cluster.proxy_url.as_ref().filter(|url| !url.is_empty()) {
        Some(url) => Some(proxy::parse(url).context("its proxy-url is not a URL")?),
        None => proxy::from_environment(&config.cluster_url, |name| std::env::var(name).ok()),
    };
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name.clone_from(&cluster.tls_server_name);

    let loaded = ExecAuthCluster::try_from(cluster).map_err(|error| anyhow::anyhow!(crate::error::describe(&error)))?;
    if let Some(bundle) = loaded.certificate_authority_data.as_ref().filter(|bundle| !bundle.is_empty()) {
        let blocks = pem::parse_many(bundle).context("its certificate authority is not PEM")?;
        let certificates = blocks.into_iter().filter(|block| block.tag() == "CERTIFICATE");
        config.root_cert = Some(certificates.map(pem::Pem::into_contents).collect());
    }
    config.auth_info = credentials(user.and_then(|entry| entry.auth_info.clone()).unwrap_or_default(), loaded)?;
    Ok(config)
}

fn credentials(mut user: AuthInfo, cluster: ExecAuthCluster) -> anyhow::Result<AuthInfo> {
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(cluster);
    }
    // kube would put the file's last newline in the header.
    if let Some(path) = user.token_file.take().filter(|path| !path.is_empty()) {
        match std::fs::read_to_string(&path) {
            Ok(token) => user.token = Some(token.trim().into()),
            Err(_) if user.token.is_some() => {}
            Err(error) => anyhow::bail!("cannot read its tokenFile {path}: {error}"),
        }
    }
    Ok(user)
}
