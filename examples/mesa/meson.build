# The languages and standards are Mesa's.
project('toy-driver', ['c', 'cpp'], meson_version : '>= 0.53',
        default_options : ['buildtype=debugoptimized', 'c_std=c11', 'cpp_std=c++17'])
add_project_arguments('-D_GNU_SOURCE', language : 'c')

subdir('gputap')

shared_library('toy_driver', 'driver.c', name_prefix : '', dependencies : idep_gputap,
               gnu_symbol_visibility : 'hidden')

executable('toy-app', 'app.c',
           dependencies : meson.get_compiler('c').find_library('dl', required : false))
