//! The compiler and the flags of each language.

use model::device::Device;
use model::kernel_name::Language;

pub(super) fn compiler_variable(language: Language) -> &'static str {
    match language {
        Language::C => "CC",
        Language::Cpp => "CXX",
        Language::Cuda => "NVCC",
        Language::Hip => "HIPCC_PATH",
    }
}

pub(super) fn usual_compiler(language: Language) -> &'static str {
    match language {
        Language::C => "cc",
        Language::Cpp => "c++",
        Language::Cuda => "nvcc",
        Language::Hip => "hipcc",
    }
}

/// They come before the suite's, which can therefore override them.
pub(super) fn usual_flags(language: Language) -> &'static [&'static str] {
    match language {
        Language::C | Language::Cpp | Language::Hip => &["-O3", "-fPIC"],
        Language::Cuda => &["-O3", "-lineinfo", "-Xcompiler", "-fPIC"],
    }
}

pub(super) fn architecture_flag(language: Language, device: &Device) -> Option<String> {
    match language {
        Language::C | Language::Cpp => Some("-march=native".into()),
        Language::Cuda => {
            let capability: u32 = device.arch.as_ref()?.strip_prefix("sm_")?.parse().ok()?;
            // From Hopper on, the fastest instructions exist only for the target that ends in `a`.
            let suffix = if capability >= 90 { "a" } else { "" };
            Some(format!(
                "-gencode=arch=compute_{capability}{suffix},code=sm_{capability}{suffix}"
            ))
        }
        Language::Hip => Some(format!("--offload-arch={}", device.arch.as_ref()?)),
    }
}
