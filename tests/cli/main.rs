//! End-to-end tests of the real binary. Outside tools are played by `tests/standins`.

mod ab;
mod amd_output;
mod analyze;
mod bisect;
mod browser;
mod clients;
mod compare;
mod docs;
mod doctor;
mod faults;
mod harness;
mod history;
mod machine;
mod omniperf;
mod profilers;
mod reports;
mod resume;
mod rocroller;
mod run;
mod scale;
mod secrets;
mod suite_fields;
mod suites;
mod support;
mod tensile;
