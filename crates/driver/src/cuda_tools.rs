//! Finds NVIDIA's libdevice, ptxas and libraries, which Kilnfort may use but not ship.

use crate::codes;
use crate::files::{self, path_variable};
use crate::report::{Failure, Outcome};
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const LIBDEVICE: &str = "nvvm/libdevice/libdevice.10.bc";

pub fn libdevice() -> Outcome<PathBuf> {
    if let Some(named) = path_variable("KILNFORT_LIBDEVICE") {
        let text = format!("KILNFORT_LIBDEVICE is {}, which is not a file", named.display());
        return named.is_file().then_some(named).ok_or(Failure::with_cure(
            codes::MISSING_CUDA_FILE,
            text,
            "set it to NVIDIA's libdevice.10.bc",
        ));
    }
    installations().map(|root| root.join(LIBDEVICE)).find(|file| file.is_file()).ok_or_else(|| {
        Failure::with_cure(
            codes::MISSING_CUDA_FILE,
            "the math functions of device code need NVIDIA's libdevice, which was not found",
            "run scripts/setup or pip install nvidia-cuda-nvcc-cu12, or set KILNFORT_LIBDEVICE to libdevice.10.bc",
        )
    })
}

pub fn ptxas() -> Option<PathBuf> {
    let with_libdevice = path_variable("KILNFORT_LIBDEVICE").and_then(|file| Some(file.ancestors().nth(3)?.to_owned()));
    let ptxas = with_libdevice.into_iter().chain(installations()).map(|root| root.join("bin/ptxas"));
    files::absolute(&ptxas.into_iter().find(|file| file.is_file())?).ok()
}

pub fn nvcc() -> Option<PathBuf> {
    files::absolute(&installations().map(|root| root.join("bin/nvcc")).find(|file| file.is_file())?).ok()
}

/// What `-lNAME` means in a CUDA toolkit.
pub fn library(name: &OsStr) -> Option<PathBuf> {
    let file = format!("lib{}.so", name.display());
    files::absolute(&library_folders().map(|folder| folder.join(&file)).find(|file| file.is_file())?).ok()
}

/// The runtime that nvcc's objects call. NVIDIA's Python packages have it only under a name with its version.
pub fn cudart() -> Option<PathBuf> {
    let is_runtime =
        |file: &PathBuf| file.file_name().is_some_and(|it| it.to_string_lossy().starts_with("libcudart.so"));
    files::absolute(&library_folders().flat_map(|folder| files::entries(&folder)).find(is_runtime)?).ok()
}

fn library_folders() -> impl Iterator<Item = PathBuf> {
    installations().flat_map(|root| ["lib64", "lib"].map(|folder| root.join(folder)))
}

/// The folders that may be laid out as a CUDA toolkit is, those that the user chose first.
fn installations() -> impl Iterator<Item = PathBuf> {
    let home = path_variable("HOME");
    let chosen = ["CUDA_HOME", "CUDA_PATH", "NVHPC_CUDA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"].map(path_variable);
    let on_path: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let on_path = on_path.into_iter().filter_map(|bin| Some(bin.parent()?.to_owned()));
    let data = path_variable("XDG_DATA_HOME").or(home.as_ref().map(|home| home.join(".local/share")));
    let set_up = data.map(|data| data.join("kilnfort/cuda"));
    let system = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr/local", "/usr"].map(PathBuf::from);
    let pip_user = home.map(|home| home.join(".local"));

    let prefixes = chosen.into_iter().flatten().chain(set_up).chain(on_path).chain(system).chain(pip_user);
    prefixes
        .flat_map(|prefix| [prefix.clone()].into_iter().chain(std::iter::once_with(move || wheels(&prefix)).flatten()))
}

/// NVIDIA's Python packages under a prefix, which are `nvidia/cuda_nvcc` up to CUDA 12 and `nvidia/cu13` since.
fn wheels(prefix: &Path) -> Vec<PathBuf> {
    let is_python =
        |folder: &PathBuf| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python3"));
    let pythons = files::entries(&prefix.join("lib")).into_iter().filter(is_python);
    let packages = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|kind| python.join(kind)));
    packages.flat_map(|folder| files::entries(&folder.join("nvidia"))).collect()
}
