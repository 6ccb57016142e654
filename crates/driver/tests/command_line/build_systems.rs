//! What makefiles and configure scripts ask of a compiler. Whole builds are under `tests/programs/builds`.

use crate::*;

#[test]
fn rules_name_what_was_read_and_written() {
    let user = "module user\nuse cudafor\nuse omp_lib\nuse base\n#include \"a b.h\"\nend\n";
    let files = [
        ("base.f90", "module base\nend\n"),
        ("src/user.CUF", user),
        ("src/a b.h", ""),
        ("c.c", "#include \"src/a b.h\"\n"),
    ];
    let project = Project::new(&files);
    let read = |name| fs::read_to_string(project.path(name)).unwrap();
    succeed(&mut project.kilnfort("-c base.f90 c.c -MMD -J mods"));
    assert_eq!(read("base.d") + &read("c.d"), "mods/base.mod base.o: base.f90\nc.o: c.c src/a\\ b.h\n");

    let prerequisites = "src/user.CUF \\\n mods/base.mod \\\n src/a\\ b.h\n";
    let printed = succeed(&mut project.kilnfort("-M src/user.CUF -Imods")).stdout;
    assert_eq!(printed, format!("user.mod user.o: {prerequisites}"));
    succeed(&mut project.kilnfort("-c src/user.CUF -Imods -o u.o -MD -MF u.rules -MQ '$u.o' -MP"));
    assert_eq!(read("u.rules"), format!("$$u.o: {prerequisites}mods/base.mod:\nsrc/a\\ b.h:\n"));
}

#[test]
fn default_flags_come_first_and_response_files_stand_in_place() {
    let defaults = "# for every build\r\n-DA=default -DB='two words' -Mpreprocess\r\n";
    let project = Project::new(&[
        ("config/kilnfort/flags", defaults),
        ("m.f90", "A B\n"),
        ("more", "-DA=own @last"),
        ("last", "m.f90"),
    ]);
    let last_line = |command: &mut Command| succeed(command).stdout.lines().last().unwrap().to_owned();
    assert_eq!(last_line(&mut project.kilnfort("-E m.f90")), "default two words");
    assert_eq!(last_line(&mut project.kilnfort("-E @more")), "own two words");
    assert_eq!(last_line(project.kilnfort("-E m.f90").env("KILNFORT_CONFIG", "/dev/null")), "A B");

    project.write("last", "@more");
    assert_has(&fail(&mut project.kilnfort("@more")), &["includes itself"]);
    project.write("config/kilnfort/flags", "-Mprepocess");
    assert_has(&fail(&mut project.kilnfort("m.f90")), &["config/kilnfort/flags: unknown flag -Mprepocess"]);
}

#[test]
fn links_answer_as_the_compilers_they_are_named_for() {
    let project = Project::new(&[("m.F90", "__KILNFORT__ __NVCOMPILER_MAJOR__ __PGI __GNUC__\n"), ("taken/pgf90", "")]);
    for _ in 0..2 {
        succeed(&mut project.kilnfort("--make-links=bin"));
    }
    let ask = |name: &str, arguments: &[&str]| succeed(project.command(project.path(name)).args(arguments)).stdout;
    assert_has(&ask("bin/nvfortran", &["-V"]), &["\nnvfortran 24.7-0 ", "Kilnfort"]);
    assert_has(&ask("bin/pgf95", &["--version"]), &["\npgf95 24.7-0 ", "Kilnfort"]);
    assert!(ask("bin/pgfortran", &["-V", "-E", "m.F90"]).ends_with("1 24 1 __GNUC__\n"));

    assert_has(&fail(&mut project.kilnfort("--make-links taken")), &["taken/pgf90 exists"]);
    assert_eq!(names_in(&project.path("taken")), ["pgf90"]);
}

#[test]
fn the_command_lines_of_pgi_users_are_accepted() {
    let project = Project::new(&[("m.f90", "")]);
    for line in [
        "-DGPU -I /absent/src -I //absent/include -Mcuda=cc3x,6.5 -ta=tesla:loadcache:L1,cc3x -Minline=levels:5,reshape \
         -Mipa=inline,reshape -Minfo=accel,inline,ipa -Mneginfo -Minform=inform -byteswapio",
        "-Mcuda=cc3x,6.5 -ta=nvidia,cc3x,time -L/absent/lib -lnetcdf",
        "-Mcuda=kepler+ -cudalibs -Mcuda=cc11 -ta=nvidia -fast -mp -mcmodel=medium -Mlarge_arrays",
        "-O4 -traceback -Ktrap=fp -Mcudalib=cufft -stdpar=gpu -Mbounds -Mchkptr -Mchkstk -cpp -tp=skylake -Kieee -Mstandard -r8 \
         -i8 -Mfree -Mextend -Mbackslash -Mnofma -Mstack_arrays -Mrecursive -Mbyteswapio -Mallocatable=03 -Mnomain -gopt \
         -c++libs -pgf90libs -fastsse -Mlist -Minstrument -Minfo=acc -mp=nonuma",
        "-gpu=cc70,ccall,ccnative,cuda12.2,ptxinfo,lineinfo,rdc,nordc,managed,mem:separate,pinned,maxregcount:96,fastmath \
         -gpu=fma,keep,madconst,time,autocompare -ta=multicore",
        "-Mno_such_thing -noswitcherror",
    ] {
        succeed(&mut project.kilnfort(&format!("-E m.f90 {line}")));
    }
}

#[test]
fn a_library_that_comes_with_nvfortran_needs_no_folder() {
    let own =
        "interface\ninteger function plan() bind(c, name='cufftOwn')\nend\nend interface\nprint '(i0)', plan()\nend\n";
    let project = Project::new(&[
        ("plain.f90", "end\n"),
        ("own.f90", own),
        ("toolkit/lib64/c.c", "int cufftOwn() { return 7; }"),
    ]);
    succeed(&mut project.kilnfort("plain.f90 -lcufft -lcublas -lcudafor"));
    assert_has(&fail(&mut project.kilnfort("own.f90 -lcufft")), &["cufftOwn", "set CUDA_HOME"]);
    succeed(&mut project.kilnfort("-shared toolkit/lib64/c.c -o toolkit/lib64/libcufft.so"));
    succeed(project.kilnfort("own.f90 -lcufft").env("CUDA_HOME", "toolkit"));
    assert_eq!(project.run("a.out"), "7\n");
}

#[test]
fn cuda_c_gets_a_runtime_whose_name_has_its_version() {
    let caller = "interface; integer function f() bind(C); end; end interface; print '(i0)', f(); end";
    let project = Project::new(&[
        ("main.f90", caller),
        ("f.c", "int __cudaOwn(void); int f(void) { return __cudaOwn(); }"),
        ("wheel/lib/c.c", "int __cudaOwn(void) { return 7; }"),
    ]);
    succeed(project.command("cc").args(["-shared", "-fPIC", "wheel/lib/c.c", "-o", "wheel/lib/libcudart.so.13"]));
    succeed(project.kilnfort("main.f90 f.c").env("CUDA_HOME", "wheel"));
    assert_eq!(project.run("a.out"), "7\n");
}

#[test]
fn configure_scripts_get_gfortrans_answers() {
    assert_has(&succeed(&mut Project::new(&[]).kilnfort("-print-search-dirs")).stdout, &["libraries: "]);
}
