//! Finds the control plane's programs, and installs them if they are missing.

mod conda;
mod download;
mod program;
mod progress;
mod search;
#[cfg(test)]
mod tests;

use std::{
    env,
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

pub use self::program::Program;
use self::{download::Releases, program::KUBERNETES_VERSION, search::executable_in};
use crate::error::{Doing, Error};

impl Program {
    /// Its path, if it is already on this machine.
    pub fn find(self) -> Option<PathBuf> {
        Places::from_environment().find(self)
    }

    /// Its path. This blocks while the program is installed.
    ///
    /// # Errors
    /// Says what was tried, and how to get the program.
    pub fn locate(self) -> Result<PathBuf, Error> {
        Places::from_environment().locate(self)
    }
}

/// Installs under the given folder, and returns the folder that holds the programs.
type Installer<'a> = &'a dyn Fn(&Path) -> anyhow::Result<PathBuf>;

struct Places {
    assets: Option<PathBuf>,
    path: Vec<PathBuf>,
    cache: Option<PathBuf>,
    releases: Releases,
}

impl Places {
    fn from_environment() -> Self {
        let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user_cache = folder("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let cache = folder("CLUSTERPOOL_CACHE").or_else(|| Some(user_cache?.join("clusterpool")));
        Self {
            assets: folder("KUBEBUILDER_ASSETS"),
            path: env::split_paths(&env::var_os("PATH").unwrap_or_default())
                .filter(|entry| entry.is_absolute())
                .collect(),
            cache: cache.map(|cache| cache.join(format!("kubernetes-{KUBERNETES_VERSION}"))),
            releases: Releases::official(),
        }
    }

    fn find(&self, program: Program) -> Option<PathBuf> {
        executable_in(self.assets.iter().chain(&self.path).chain(&self.cache), program.name())
    }

    fn locate(&self, program: Program) -> Result<PathBuf, Error> {
        if let Some(found) = self.find(program) {
            return Ok(found);
        }
        let name = program.name();
        let missing = |tried: String| {
            Error::MissingProgram(format!(
                "{name} is not in KUBEBUILDER_ASSETS or on PATH, and could not be installed:{tried}\n\
                 Put {name} on PATH, or in a folder that KUBEBUILDER_ASSETS names, or install micromamba and try again."
            ))
        };
        let cache = self.cache.as_ref().ok_or_else(|| missing("\n- no cache folder: set CLUSTERPOOL_CACHE".into()))?;
        let doing = format!("use the cache {}", cache.display());
        fs::create_dir_all(cache).doing(&doing)?;
        // Tests start together, and one of them installs for all.
        let lock = File::create(cache.join("lock")).doing(&doing)?;
        lock.lock().doing(&doing)?;

        let mut tried = String::new();
        let installers: [Installer<'_>; 2] =
            [&|staging| conda::install(&self.path, staging), &|staging| self.releases.download(program, staging)];
        for install in installers {
            if self.find(program).is_none() {
                let staging = tempfile::tempdir_in(cache).doing(&doing)?;
                if let Err(error) = install(staging.path()).and_then(|folder| publish(&folder, cache)) {
                    tried = format!("{tried}\n- {error:#}");
                }
            }
        }
        self.find(program).ok_or_else(|| missing(tried))
    }
}

/// Moves whole programs into the cache, so that an interrupted install leaves nothing to be found.
fn publish(folder: &Path, cache: &Path) -> anyhow::Result<()> {
    for name in [Program::Etcd, Program::ApiServer, Program::ControllerManager, Program::Kubectl].map(Program::name) {
        if let Ok(program) = folder.join(name).canonicalize() {
            fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
            fs::rename(program, cache.join(name))?;
        }
    }
    Ok(())
}
