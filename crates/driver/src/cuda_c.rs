//! What nvfortran adds unasked to a link that holds CUDA C: NVIDIA's runtime, and the device link of its objects.

use crate::report::{self, Outcome};
use crate::session::Session;
use crate::{cuda_tools, files, tool};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

/// The arguments that would mend a link of `inputs` that failed with these `messages`, as far as a toolkit is found.
pub fn missing_arguments(session: &Session, inputs: &[PathBuf], messages: &str) -> Outcome<Vec<OsString>> {
    let lacks = |prefix: &str| messages.contains(&format!("undefined reference to `{prefix}"));
    let Some(runtime) = cuda_tools::cudart().filter(|_| lacks("cuda") || lacks("__cuda")) else {
        return Ok(Vec::new());
    };
    let mut arguments: Vec<OsString> = Vec::new();
    if let Some(nvcc) = cuda_tools::nvcc().filter(|_| lacks("__cudaRegisterLinkedBinary")) {
        let linked = session.scratch.join("device_link.o");
        let objects = inputs.iter().filter(|file| file.extension().is_some_and(|kind| kind == "o" || kind == "a"));
        let mut command = Command::new(nvcc);
        // The objects' cards are not known here. nvlink passes over those that they lack.
        command.args(["-dlink", "-arch=all", "-Xnvlink=--suppress-arch-warning", "-Xcompiler=-fPIC"]);
        tool::announce(session.options, command.args(objects).arg("-o").arg(&linked));
        let output = tool::capture(&mut command)?;
        report::say(&String::from_utf8_lossy(&output.stderr));
        arguments.extend(output.status.success().then(|| linked.into()));
    }
    let folder = files::folder_of(&runtime).as_os_str().to_owned();
    arguments.extend([runtime.into(), "-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), folder]);
    Ok(arguments)
}
