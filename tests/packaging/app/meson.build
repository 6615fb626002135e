project('app', 'cpp', default_options : ['cpp_std=c++20', 'buildtype=plain'])
executable('app', 'main.cpp', 'frame.cpp', cpp_args : '-DWITH_MOCK',
           dependencies : [dependency('gputap', method : 'pkg-config', version : '>= 0.1'),
                           dependency('gputap-mock', method : 'pkg-config')])
